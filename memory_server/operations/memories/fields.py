"""The fields of a memory as a caller gives them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import Metadata, Moment, Name, OptionalName
from memory_server.core.records import Visibility
from memory_server.operation import Arguments
from memory_server.operations.memories.shapes import Status, WritableType

MIN_CHARS, MAX_CHARS = 10, 10_000
_DEPRECATED_TYPES = ("semantic", "intention", "commitment", "cancellation")
_RENAMED = {"ts_valid_start": "valid_from", "ts_valid_end": "valid_until"}
_ALWAYS_SET = {"content", "memory_type", "visibility", "weight", "status", "metadata", "pinned"}


def _long_enough(text: str) -> str:
    """Refuse too short a text. Bytes count, as a Chinese sentence can have four characters."""
    if len(text.strip().encode()) < MIN_CHARS:
        raise ValueError(f"must have at least {MIN_CHARS} characters")
    return text


def not_blank(text: Any) -> Any:
    if text is None or not str(text).strip():
        raise ValueError("is needed; to be rid of the memory, forget it")
    return text


def require_ordered(start: float | None, end: float | None) -> None:
    if start is not None and end is not None and end < start:
        raise InvalidArguments("ts_valid_end: is before ts_valid_start")


Content = Annotated[str, Field(max_length=MAX_CHARS), AfterValidator(_long_enough)]
Correction = Annotated[str, Field(max_length=MAX_CHARS), AfterValidator(not_blank)]  # "Mia is 8"
GivenType = Annotated[
    WritableType, BeforeValidator(lambda name: "fact" if name in _DEPRECATED_TYPES else name)
]


class EntityLink(Arguments):
    entity_id: Name
    role: Name = "mentioned"


class MemoryFields(Arguments):
    """What a write sets and an update changes."""

    content: Correction | None = None
    memory_type: GivenType | None = None
    visibility: Visibility | None = None
    weight: float | None = Field(None, ge=0, le=1)
    status: Status | None = None
    title: OptionalName = None
    source_uri: str | None = Field(None, max_length=2000)
    metadata: Metadata | None = None
    pinned: bool | None = None
    subject_entity_id: OptionalName = None
    predicate: OptionalName = None
    object_value: str | None = Field(None, max_length=2000)
    ts_valid_start: Moment | None = None
    ts_valid_end: Moment | None = None
    expires_at: Moment | None = None

    def ledger_fields(self, *, null_clears: bool = False) -> dict[str, Any]:
        """Return the fields that were given, under the names of `Memory`."""
        cleared = self.model_fields_set - _ALWAYS_SET if null_clears else set()
        return {
            _RENAMED.get(name, name): value.timestamp() if isinstance(value, datetime) else value
            for name in MemoryFields.model_fields
            if (value := getattr(self, name)) is not None or name in cleared
        }


class WriteItem(MemoryFields):
    content: Content | None = None
    run_id: OptionalName = None
    tags: list[Name] | None = Field(None, max_length=100)
    entity_links: list[EntityLink] | None = Field(None, max_length=100)
    reference_datetime: Moment | None = None
    """When it was said, if not now."""
    write_mode: Literal["fast", "strong", "auto"] | None = None
    """strong refuses near-duplicates."""
