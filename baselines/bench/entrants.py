"""From the stores that a user names, and a sweep, to the rows of an experiment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from baselines.bench.progress import say
from baselines.plugin import memdock_stores
from memory_server.api import SetupError, StoreSpec, load_plugins, load_store

Named = str | type | tuple[str | type, Mapping[str, Any]]


def find_stores(
    named: Sequence[Named], sweep: Mapping[str, Sequence[Any]], has_llm: bool
) -> list[StoreSpec]:
    """Load every store now, so that a mistake in the last one does not waste a long run."""
    registered = {k: v for each in load_plugins().hook.memdock_stores() for k, v in each.items()}
    specs: list[StoreSpec] = []
    for entry in named or memdock_stores():
        store, parameters = entry if isinstance(entry, tuple) else (entry, {})
        try:
            spec = load_store(store, None, registered).with_parameters(parameters)
        except SetupError as error:
            if named or not isinstance(error.__cause__, ModuleNotFoundError):
                raise
            say(f"Left out: {error.message}")
            continue
        if getattr(spec.cls, "needs_llm", False) and not has_llm:
            say(f"Left out: {spec.name} needs an LLM, and would be another method without one.")
            continue
        if isinstance(store, str) and ".py:" in store:
            spec = replace(spec, title=f"{spec.title}:{spec.written.__name__}")
        if any(s.title == spec.title and s.written is not spec.written for s in specs):
            spec = replace(spec, title=f"{spec.title} {len(specs) + 1}")
        specs += _swept(spec, sweep)
    if not specs:
        raise SetupError("No store is left to run. Set MEMORY_LLM_PROVIDER and MEMORY_LLM_MODEL.")
    if unused := [name for name in sweep if not any(name in spec.given for spec in specs)]:
        raise SetupError(f"No store has a parameter {unused[0]} to sweep")
    names = [spec.name for spec in specs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SetupError(f"{twice[0]} is named twice")
    return specs


def _swept(spec: StoreSpec, sweep: Mapping[str, Sequence[Any]]) -> Iterator[StoreSpec]:
    names = [name for name in sweep if name in spec.parameters and name not in spec.given]
    for values in product(*(sweep[name] for name in names)):
        yield spec.with_parameters(dict(zip(names, values, strict=True)))
