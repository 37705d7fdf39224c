"""Between `Memory` and the rows of its table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, bindparam, select

from memory_server.core.projects import OWN, PREFIX
from memory_server.core.records import DIGEST, Memory
from memory_server.ledger.tables.memories import audiences, memories

T = TypeVar("T")

MEMORY_COLUMNS = tuple(memories.c)
MEMORY_FIELDS = tuple(str(column.name) for column in MEMORY_COLUMNS)
_IN_FIELD_ORDER = itemgetter(*(MEMORY_FIELDS.index(each.name) for each in fields(Memory)))
LIVE = memories.c.deleted_at.is_(None)
NO_DIGEST = memories.c.source.is_distinct_from(DIGEST)  # one only repeats messages


def unindexed(column: ColumnElement[int]) -> ColumnElement[int]:
    """Hide a column's index from the query planner, so that another condition chooses one."""
    return column + 0


def select_memories(*conditions: ColumnElement[bool]) -> Select[Any]:
    return select(memories).where(*conditions)


def told_of(tenant: str, namespace: str) -> ColumnElement[bool]:
    """Match the audiences whose agents are given a namespace's memories, and so may repeat them.
    Those are its own, and for the user's own memory those of every project too."""
    told = audiences.c.namespace == namespace
    if namespace == OWN:
        told |= audiences.c.namespace.startswith(PREFIX)
    return (audiences.c.tenant == tenant) & told


def told_elsewhere(tenant: str, namespace: str) -> ColumnElement[bool]:
    """Match those of `told_of` that are in other namespaces."""
    return told_of(tenant, namespace) & (audiences.c.namespace != namespace)


def by_session(statement: Select[Any]) -> tuple[Select[Any], Select[Any]]:
    """Make two forms of a statement. For memories of no session, and for those of `session`.
    PostgreSQL cannot use an index for one statement that covers both."""
    column = memories.c.session_id
    return statement.where(column.is_(None)), statement.where(column == bindparam("session"))


def to_memory(row: Sequence[Any]) -> Memory:
    return Memory(*_IN_FIELD_ORDER(row))


def chunks(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Parts small enough for the parameters of one statement."""
    remaining = iter(values)
    while part := list(islice(remaining, size)):
        yield part
