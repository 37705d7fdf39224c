"""A host of the benchmark's own, which shares no data with the user's."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from memory_server.api import Embedder, Host, Settings, SetupError, StoreSpec


def scratch_variables(store: str, data_dir: Path | str, *, use_llm: bool) -> dict[str, str]:
    """Overrides of the user's settings."""
    return {
        **{name: "" for name in ("MEMORY_DATABASE_URL",) if name in os.environ},
        "MEMORY_DATA_DIR": str(data_dir),
        "MEMORY_STORE_MODULE": store,
        "MEMORY_STORE_CLASS": "",
        "MEMORY_SHADOW_STORES": "",
        "MEMORY_REFLECT_SCHEDULED": "false",
        "MEMORY_LLM_DAILY_CALLS": "off",
        "MEMORY_LLM_DAILY_TOKENS": "off",
    } | ({} if use_llm else {"MEMORY_LLM_TASK_ENABLED": "false"})


@contextmanager
def scratch_host(
    store: str | StoreSpec,
    *,
    use_llm: bool,
    cache: Path,
    variables: Mapping[str, str] = {},
    sample: int = 0,
) -> Iterator[Host]:
    """Run a host on a temporary folder. Each `sample` has cached LLM replies of its own."""
    name, spec = (store, None) if isinstance(store, str) else (store.name, store)
    with TemporaryDirectory(prefix="memdock-bench-", ignore_cleanup_errors=True) as folder:
        settings = Settings.load(
            **{**variables, **scratch_variables(name, folder, use_llm=use_llm)}
        )
        usual = os.umask(0o077)  # a host sets it, and this may be the user's own program
        try:
            with Host(settings, store=spec, index_on_demand=True) as host:
                if host.llm:
                    host.llm.cache_replies(replies_folder(cache, sample))
                wait_for_model(host.embedder)
                yield host
        finally:
            os.umask(usual)


def replies_folder(cache: Path, sample: int) -> Path:
    return cache / "llm" / str(sample + 1)


def wait_for_model(embedder: Embedder) -> None:
    """Wait for the embedder, or fail: figures measured by keywords alone would mislead."""
    embedder.wait_for_first_try()
    if not embedder.wait(0):
        raise SetupError(f"{embedder.problem}. The benchmark needs it.")
