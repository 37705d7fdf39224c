"""What an experiment can be told, on the command line or from Python."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt

from baselines.bench.data import Question, Split
from baselines.bench.results import Outcome
from memory_server.api import LLM

T = TypeVar("T")
Several = Annotated[list[T], BeforeValidator(lambda v: [v] if isinstance(v, str | Path) else v)]
Metric = Callable[[Question, Outcome, LLM | None], float | None]  # the LLM is the judge


class Options(BaseModel):
    """An experiment's options. docs/comparing-stores.md says what each means."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    out: Path = Path("bench-results")
    cache: Path | None = None
    split: Split = "unseen"
    limit: PositiveInt | None = None
    questions: PositiveInt | None = None
    categories: Several[str] = []
    distractors: int = Field(10, ge=0)
    sweep: dict[str, Annotated[Several[Any], Field(min_length=1)]] = {}
    top_k: int = Field(10, ge=1, le=200)
    max_chars: int = Field(4000, ge=200, le=10**6)
    batch: int = Field(2, ge=1, le=20_000)
    llm: bool = True
    answers: bool = True
    full_context: bool = True
    repeats: PositiveInt = 1
    temperature: float = Field(0, ge=0, le=2)
    seed: int = Field(0, ge=0)
    resume: bool = False
    saved: Several[Path] = []
    against: str | None = None
    columns: Several[str] = []
    yes: bool = False
    settings: dict[str, Any] = {}
    metrics: dict[str, Metric] = {}

    @property
    def variables(self) -> dict[str, str]:
        """Overrides of the environment. They keep the default store on the embedder of the rest."""
        given = {name: str(value) for name, value in self.settings.items()}
        return given | {"MEMORY_EMBEDDING_MULTILINGUAL": "false"}
