"""One store over every conversation, each time in a fresh host."""

import hashlib
import inspect
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from itertools import product
from typing import Any

from pydantic_core import to_jsonable_python
from rich.markup import escape

from baselines.bench import drive
from baselines.bench.cache import cache_folder
from baselines.bench.data import Conversation
from baselines.bench.data.records import UNDATED
from baselines.bench.models import charged, identity
from baselines.bench.options import Options
from baselines.bench.progress import Bars
from baselines.bench.results import Outcome, Row
from baselines.bench.scoring import Scorer
from baselines.bench.scratch import scratch_host
from baselines.common.baseline import Baseline
from baselines.settings import SECTIONS
from memory_server.api import Host, MemdockError, StoreSpec
from memory_server.api.text import redact_json

PACKAGES = ("memdock", "numpy", "onnxruntime", "rank-bm25", "mem0ai", "chromadb", "nltk")
SHORT_ITEM_CHARS, MOST_ITEMS = 80, 200
# Settings that one changes to get past a failure, and that do not alter what a store returns.
_INCIDENTAL = ("MEMORY_LLM_", "MEMORY_BENCH_", "_TIMEOUT_")


class Entrant:
    def __init__(self, spec: StoreSpec, options: Options) -> None:
        self.spec, self.options = spec, options
        with self._host(0) as host:
            store, parameters = host.stores.active, spec.parameters
            if issubclass(spec.cls, Baseline):
                parameters |= spec.cls.configuration(host.settings).model_dump()
            self.llm_calls_per_message = store.feed.setup.llm_calls_per_message if store.feed else 0
            self.uses_fitted_ranker = store.feed is None
            models = (
                {"memory": identity(host.llm)} if host.llm and self.llm_calls_per_message else {}
            )
            variables = public_variables(host)
        conditions = {n: v for n, v in variables.items() if not any(map(n.count, _INCIDENTAL))}
        self.blank = Row(
            spec.name,
            spec.title,
            store.mode,
            parameters=redact_json(to_jsonable_python(parameters, fallback=repr)),
            varied=list(spec.given),
            code=_checksum(_source_of(spec)),
            conditions=_checksum((parameters, models, conditions)),
            models=models,
        )

    def run(self, chats: Sequence[Conversation], bars: Bars) -> Row:
        row, repeats, stored = deepcopy(self.blank), self.options.repeats, 0
        row.fitted = self.uses_fitted_ranker and any(chat.fitted_on for chat in chats)
        steps = sum(len(chat.messages) + len(chat.questions) for chat in chats)
        task = bars.add_task(escape(row.label), total=steps * repeats)

        def show(backlog: int = 0) -> None:
            bars.update(task, completed=stored + len(row.outcomes) - backlog)

        for sample, chat in product(range(repeats), chats):
            show()
            stored += len(chat.messages)
            with self._host(sample) as host:
                self._conversation(host, chat, row, show)
                if host.llm and host.llm.steps:
                    row.steps += host.llm.steps
                    row.models["memory"] = identity(host.llm)
        return row

    def _host(self, sample: int) -> AbstractContextManager[Host]:
        presets = (f"{section.prefix}PRESET" for section in SECTIONS)
        papers = {name: os.environ.get(name) or "paper" for name in presets}
        return scratch_host(
            self.spec,
            use_llm=self.options.llm,
            cache=cache_folder(self.options.cache),
            variables=papers | self.options.variables,
            sample=sample,
        )

    def _conversation(
        self, host: Host, chat: Conversation, row: Row, show: Callable[[int], None]
    ) -> None:
        k, max_chars, failure = self.options.top_k, self.options.max_chars, None
        messages = [replace(m, timestamp=m.timestamp or UNDATED) for m in chat.messages]
        started, first = time.perf_counter(), len(row.outcomes)
        with charged(row, "ingestion", host.llm):
            try:
                row.refused += drive.ingest(host, messages, self.options.batch, show)
                row.ingests.append(((time.perf_counter() - started) * 1000, len(messages)))
            except MemdockError as error:
                failure = error.message
        with charged(row, "queries", host.llm):
            for question in chat.questions:
                asked = (
                    Outcome(error=failure) if failure else drive.ask(host, question, k, max_chars)
                )
                row.outcomes.append(asked)
                show(0)

        # Only now, since being asked can change a store, as it does MemoryOS's heat.
        scorer = Scorer(chat, k, max_chars)
        enough = min(max(k, max_chars // SHORT_ITEM_CHARS), MOST_ITEMS)
        with charged(row, "filling the budget", host.llm):
            for question, outcome in zip(chat.questions, row.outcomes[first:], strict=True):
                longer = outcome
                if question.evidence and not outcome.error:
                    longer = drive.ask(host, question, enough, max_chars)
                    row.budget_error = row.budget_error or longer.error
                scorer.score(outcome, question, None if longer.error else longer.items)


def _source_of(spec: StoreSpec) -> list[str]:
    """Return the store's code, so that a resumed run can tell an earlier version."""
    sources = []
    for cls in spec.written.__mro__:
        # A notebook has no file, but it does have the source of each method.
        in_notebook = cls.__module__ == "__main__"
        for part in vars(cls).values() if in_notebook else [sys.modules.get(cls.__module__)]:
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(part))  # type: ignore[arg-type]
    return sources


def _checksum(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform(terse=True)}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def public_variables(host: Host) -> dict[str, Any]:
    """List the settings that may be published: no credentials, addresses or scratch folder. The
    baselines' settings are with their rows."""
    private = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_URL", "_DIR", "_HOST", "_HOSTS")
    variables = {
        variable: values[field]
        for section in host.sections
        if section not in SECTIONS
        for values in [host.settings.section(section).model_dump(mode="json")]
        for variable, field in section.variables().items()
        if not variable.endswith((*private, "STORE_MODULE", "STORE_CLASS"))
    }
    return dict(redact_json(variables))
