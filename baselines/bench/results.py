"""What a run measured. `results.json` is these records."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from baselines.bench import bootstrap
from baselines.bench.bootstrap import Estimate

Figures = dict[str, Estimate]


@dataclass
class Item:
    content: str
    source_ids: list[str]
    matched_by_text: bool = False  # the store cited nothing, so its text was searched


@dataclass
class Outcome:
    """One store's result for one question."""

    items: list[Item] = field(default_factory=list)
    context: str = ""  # not kept for a reference row
    context_chars: int = 0
    milliseconds: float | None = None
    answer: str | None = None
    error: str | None = None
    scores: dict[str, float] = field(default_factory=dict)


@dataclass
class Asked:
    conversation: str
    text: str
    category: str
    answer: str | None
    evidence: dict[str, str]  # text by message id


@dataclass
class Row:
    """A store, or a reference that answers without one."""

    name: str
    mode: str | None = None
    reference: bool = False
    fitted: bool = False  # on some of these conversations
    outcomes: list[Outcome] = field(default_factory=list)  # in the order of `Results.questions`
    ingests: list[tuple[float, int]] = field(default_factory=list)  # (ms, messages) of each
    usage: dict[str, Counter[str]] = field(default_factory=dict)  # of the LLM, by purpose
    refused: int = 0  # messages that the store failed to take in
    overall: Figures = field(default_factory=dict)
    by_category: dict[str, Figures] = field(default_factory=dict)
    cost: Figures = field(default_factory=dict)

    @property
    def failed(self) -> int:
        return sum(outcome.error is not None for outcome in self.outcomes)

    @property
    def matched_by_text(self) -> bool:
        return any(item.matched_by_text for outcome in self.outcomes for item in outcome.items)

    @property
    def label(self) -> str:
        flags = {"by text": self.matched_by_text, "fitted on this data": self.fitted}
        marks = [mark for mark in (self.mode, *filter(flags.get, flags)) if mark]
        return f"{self.name} ({', '.join(marks)})" if marks else self.name


@dataclass
class Difference:
    """`store` minus `other`, question by question."""

    store: str
    other: str
    figures: Figures


@dataclass
class Results:
    created: str
    seed: int
    versions: dict[str, str]
    settings: dict[str, Any]
    data: dict[str, Any]
    questions: list[Asked]
    rows: list[Row]
    differences: list[Difference] = field(default_factory=list)

    def summarise(self) -> None:
        for row in self.rows:
            groups: dict[str, list[dict[str, float]]] = {}
            for question, outcome in zip(self.questions, row.outcomes, strict=True):
                groups.setdefault(question.category, []).append(outcome.scores)
            row.overall = self._means(outcome.scores for outcome in row.outcomes)
            row.by_category = {name: self._means(groups[name]) for name in sorted(groups)}
            row.cost = self._cost(row)
        self.differences = [
            Difference(row.name, other.name, self._means(_paired(row.outcomes, other.outcomes)))
            for other, row in combinations(self.rows, 2)
        ]

    def _means(self, scores: Iterable[dict[str, float]]) -> Figures:
        columns: dict[str, list[float]] = {}
        for scored in scores:
            for metric, value in scored.items():
                columns.setdefault(metric, []).append(value)
        return {metric: bootstrap.mean(values, self.seed) for metric, values in columns.items()}

    def _cost(self, row: Row) -> Figures:
        cost = {"context chars": bootstrap.mean([o.context_chars for o in row.outcomes], self.seed)}
        if row.ingests:
            cost["ingest ms/message"] = bootstrap.ratio(row.ingests, self.seed)
        if times := [o.milliseconds for o in row.outcomes if o.milliseconds is not None]:
            for rank in (50, 95):
                cost[f"query p{rank} ms"] = bootstrap.percentile(times, rank, self.seed)
        return cost


def _paired(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> Iterable[dict[str, float]]:
    for a, b in zip(ours, theirs, strict=True):
        yield {name: value - b.scores[name] for name, value in a.scores.items() if name in b.scores}
