"""The models that answer and judge, and the account of what any model was used for."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

from baselines.bench.cache import cache_folder
from baselines.bench.drive import explain
from baselines.bench.options import Options
from baselines.bench.results import Row
from baselines.bench.scratch import replies_folder, scratch_host
from baselines.bench.settings import BenchSettings
from memory_server.api import LLM, SetupError


class Models:
    def __init__(self, options: Options, config: BenchSettings, running: ExitStack) -> None:
        self.temperature = options.temperature
        self._options, self._config, self._cache = options, config, cache_folder(options.cache)
        self.answer = self._open("answer", running) if options.llm and options.answers else None
        self.judge = self._open("judge", running) if options.llm and options.answers else None
        self.names = {}
        if self.answer and self.judge:
            answer = f"{identity(self.answer)}/{self.temperature:g}"
            self.names = {"answer": answer, "judge": identity(self.judge)}
        elif self.judge:
            raise SetupError(
                "There is a judge, but no model answers. Set MEMORY_BENCH_ANSWER_MODEL."
            )

    def use_sample(self, sample: int) -> None:
        for llm in filter(None, (self.answer, self.judge)):
            llm.cache_replies(replies_folder(self._cache, sample))

    def explain(self, role: str, error: Exception) -> str:
        """Describe a model's error, naming the role's own variables where it has some."""
        own = self._config.variables_for("judge") != self._config.variables_for("answer")
        prefix = "JUDGE" if role == "judge" and own else "ANSWER"
        message = explain(error)
        if self._config.variables_for(role):
            message = re.sub(
                "MEMORY_LLM_(?=MODEL|PROVIDER|BASE_URL|API_KEY)", f"MEMORY_BENCH_{prefix}_", message
            )
        return f"{role}: {message}"

    def _open(self, role: str, running: ExitStack) -> LLM | None:
        variables = self._options.variables | self._config.variables_for(role)
        host = scratch_host("hybrid_memory", use_llm=True, cache=self._cache, variables=variables)
        try:
            llm = running.enter_context(host).llm
        except SetupError as error:
            raise SetupError(self.explain(role, error)) from None
        return llm.named(role) if llm else None


def identity(llm: LLM) -> str:
    """The model's name and, after an @, a checksum of its address, as results get published."""
    return f"{llm.provider}/{llm.model}@{hashlib.sha256(llm.url.encode()).hexdigest()[:6]}"


@contextmanager
def charged(row: Row, purpose: str, llm: LLM | None) -> Iterator[None]:
    """Add the calls and tokens that are spent meanwhile to the row's usage."""

    def spent() -> Counter[str]:
        by_caller = llm.usage(all_days=True) if llm else {}
        return sum((Counter(asdict(usage)) for usage in by_caller.values()), Counter())

    before = spent()
    try:
        yield
    finally:
        if counts := spent() - before:
            row.usage.setdefault(purpose, Counter()).update(counts)
