"""The baselines' hyper-parameters, and the presets that follow their papers."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from memory_server.api import Section

_SETUP = {"vector_store", "bm25_model"}  # mem0's own choices, which its label names


class BaselineSettings(Section):
    paper_values: ClassVar[dict[str, Any]] = {}  # where they differ from the defaults

    preset: Literal["served", "paper"] = "served"
    """`paper` takes the authors' values and drops Memdock's additions. The benchmark uses it."""

    @property
    def as_published(self) -> bool:
        return self.preset == "paper"

    def resolved(self, parameters: dict[str, Any]) -> Self:
        """Return the settings in force: parameters override variables, and variables the preset."""
        given = self.model_dump(exclude_unset=True) | parameters
        return self.model_validate(
            self.paper_values | given if given.get("preset") == "paper" else given
        )

    @property
    def label(self) -> str | None:
        if not self.as_published:
            return None
        published = type(self)(preset="paper", **self.paper_values)
        changed = self.model_dump(exclude=_SETUP) != published.model_dump(exclude=_SETUP)
        return "paper, modified" if changed else "paper"


class BM25Settings(BaselineSettings):
    """bm25_memory"""

    prefix: ClassVar[str] = "MEMORY_BM25_"
    paper_values: ClassVar[dict[str, Any]] = {"compress": False}

    k1: float = Field(1.5, ge=0, allow_inf_nan=False)
    """How quickly repeats of a word stop counting."""
    b: float = Field(0.75, ge=0, le=1)
    """How strongly long texts are marked down."""
    compress: bool = True
    """With an LLM, also index a compressed note of each request."""


class AMemSettings(BaselineSettings):
    """amem_memory"""

    prefix: ClassVar[str] = "MEMORY_AMEM_"

    neighbours: int = Field(5, ge=1)
    """Notes shown to the LLM when it links and evolves a new one."""
    reembed_every: int = Field(100, ge=1)
    """Evolutions after which rewritten notes get new vectors."""
    temperature: float = Field(0.7, ge=0, le=2)
    """Sampling temperature of every call."""
    query_keywords: bool = True
    """Have the LLM turn a question into keywords before it is embedded."""


class MemoryOSSettings(BaselineSettings):
    """memoryos_memory"""

    prefix: ClassVar[str] = "MEMORY_MEMORYOS_"
    # Those of the authors' LoCoMo script, which keeps every fact.
    paper_values: ClassVar[dict[str, Any]] = {
        "short_term_capacity": 1,
        "mid_term_capacity": 2000,
        "long_term_capacity": 1_000_000,
        "heat_visits": 0.8,
        "heat_pages": 0.8,
        "heat_recency": 0.0001,
        "nearest_page": False,
    }

    short_term_capacity: int = Field(7, ge=1)
    """Pages in short-term memory."""
    mid_term_capacity: int = Field(200, ge=1)
    """Segments in mid-term memory; beyond it the coldest is evicted."""
    long_term_capacity: int = Field(100, ge=1)
    """Facts kept about the user, and as many about the assistant."""
    segment_threshold: float = 0.6
    """Cosine plus keyword Jaccard at which a page joins a segment."""
    mid_term_heat_threshold: float = 5
    """Heat at which a segment updates the profile and the facts."""
    heat_visits: float = 1
    """Weight of retrievals in a segment's heat (alpha)."""
    heat_pages: float = 1
    """Weight of added pages in a segment's heat (beta)."""
    heat_recency: float = 1
    """Weight of recency in a segment's heat (gamma)."""
    recency_seconds: float = Field(1e7, gt=0)
    """Time constant of recency (mu)."""
    segments_retrieved: int = Field(5, ge=1)
    """Segments searched per question."""
    pages_retrieved: int = Field(10, ge=1)
    """Mid-term pages returned per question."""
    facts_retrieved: int = Field(10, ge=0)
    """Facts returned from each of the two lists."""
    nearest_page: bool = True
    """Also return the page nearest to the question, whichever segment holds or held it."""


class Mem0Settings(BaselineSettings):
    """mem0_memory"""

    prefix: ClassVar[str] = "MEMORY_MEM0_"
    paper_values: ClassVar[dict[str, Any]] = {"keep_unextracted": False}

    vector_store: Literal["chroma", "qdrant"] = "chroma"
    """mem0 ranks by BM25 too on `qdrant`, where fastembed is installed."""
    bm25_model: Path | None = None
    """A folder with the files of the `Qdrant/bm25` model, instead of downloading them."""
    messages_per_add: int = Field(2, ge=1)
    """Messages per extraction call."""
    keep_unextracted: bool = True
    """Keep a message word for word if no extracted fact shares a word with it."""


SECTIONS = (BM25Settings, AMemSettings, MemoryOSSettings, Mem0Settings)
