"""What a run measured. `results.json` is these records."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from baselines.bench.statistics.bootstrap import Estimate
from memory_server.api import SetupError, replacing

FILE = "results.json"
MOST_FAILED = 0.05  # the share of failures past which a figure is withheld

Figures = dict[str, Estimate | None]  # None where it is withheld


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
    error: str | None = None  # of the store
    marking_error: str | None = None  # of answering, judging or a metric
    scores: dict[str, float | None] = field(default_factory=dict)  # None where it failed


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
    store: str = ""  # its name without parameters
    mode: str | None = None
    reference: bool = False
    fitted: bool = False  # on some of these conversations
    parameters: dict[str, Any] = field(default_factory=dict)
    varied: list[str] = field(default_factory=list)  # the parameters that were given or swept
    code: str = ""  # a checksum
    conditions: str = ""  # a checksum of its parameters, LLM and settings
    models: dict[str, str] = field(default_factory=dict)  # by role
    outcomes: list[Outcome] = field(default_factory=list)  # as `Results.questions`, for each repeat
    ingests: list[tuple[float, int]] = field(default_factory=list)  # (ms, messages) of each
    usage: dict[str, Counter[str]] = field(default_factory=dict)  # of the LLM, by purpose
    steps: Counter[str] = field(default_factory=Counter)  # the store's, as `LLM.steps`
    refused: int = 0  # messages that the store failed to take in
    budget_error: str | None = None  # of the second query, for more items
    overall: Figures = field(default_factory=dict)
    by_category: dict[str, Figures] = field(default_factory=dict)
    cost: Figures = field(default_factory=dict)

    @property
    def lost(self) -> float:
        """The share of its messages, or of its LLM steps, that the store went without."""
        messages = sum(count for _, count in self.ingests)
        return max(
            self.refused / (messages or 1), self.steps["given up"] / (self.steps.total() or 1)
        )

    def stands_for(self, other: "Row") -> bool:
        """Whether it is a whole run of the same code under the same conditions."""
        whole = not self.lost and not any(outcome.error for outcome in self.outcomes)
        return whole and (self.code, self.conditions) == (other.code, other.conditions)

    @property
    def errors(self) -> list[str]:
        return [error for o in self.outcomes if (error := o.error or o.marking_error)]

    @property
    def failed(self) -> int:
        return len(self.errors) + self.refused + self.steps["given up"]

    @property
    def withheld(self) -> bool:
        return self.failed > 0 and None in self.overall.values()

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
    headlines: list[str] = field(default_factory=list)  # the metrics that sum the run up
    differences: list[Difference] = field(default_factory=list)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for row in self.rows for metric in row.overall))

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE) as draft:
            draft.write_bytes(orjson.dumps(self, option=orjson.OPT_INDENT_2))

    @classmethod
    def read(cls, file: Path) -> "Results":
        try:
            return TypeAdapter(cls).validate_json(file.read_bytes())
        except ValidationError:
            raise SetupError(f"{file} is not a run that this version of Memdock saved") from None
