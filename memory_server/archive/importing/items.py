"""What a reader is given, and what it yields."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from memory_server.access.caller import DEFAULT_AGENT
from memory_server.capture.conversation import spoken
from memory_server.core.errors import InvalidArguments
from memory_server.core.records import Memory
from memory_server.ledger.transaction import content_hash
from memory_server.text.messages import Message


@dataclass(slots=True)
class Item:
    """A memory of the source. `key` names it from one run to the next."""

    key: str
    memory: Memory
    twin: str | None = None  # a key that stays the same when a note is moved or copied
    body: str | None = None  # a note's text without the `name: value` lines of its properties


@dataclass(slots=True)
class Link:
    key: str
    source: str  # the keys of its ends
    target: str
    kind: str
    weight: float
    evidence: str | None
    by: str | None
    created_at: float | None


@dataclass(slots=True)
class Record:
    """A line of Memdock's own export, or what is loaded like one."""

    line: int
    values: dict[str, Any]
    size: int


Entry = Item | Link | Record


def key_of(*parts: object) -> str:
    return content_hash(ascii(parts))


def message_items(messages: Sequence[Message], keys: Sequence[str], blank: Memory) -> list[Item]:
    """Make items of messages, cleaned and filtered as live capture does it."""
    numbered = [each.model_copy(update={"id": str(at)}) for at, each in enumerate(messages)]
    items = []
    for memory, *_ in spoken(numbered, blank):
        at = int(memory.external_id or 0)
        memory.external_id = messages[at].id
        items.append(Item(key_of(blank.tenant, blank.namespace, keys[at]), memory))
    return items


def private(memory: Memory) -> Memory:
    """Return the memory as one that only its agent reads."""
    return replace(memory, visibility="scope_agent", agent_id=memory.agent_id or DEFAULT_AGENT)


class Tally:
    """Counts keys in a temporary file, so that memory does not grow with the source."""

    def __init__(self) -> None:
        self._counts = sqlite3.connect("")
        self._counts.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, times INT) WITHOUT ROWID")

    def count(self, key: str) -> int:
        add = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
        return int(self._counts.execute(f"{add} RETURNING times", (key,)).fetchone()[0])


@dataclass
class Job:
    path: Path
    tell: Callable[[str], None]
    tenant: str = "default"
    namespace: str | None = None
    agent_id: str | None = None
    owners: tuple[str, ...] = ()
    assume_owner: bool = False
    unread: int = 0
    tally: Tally = field(default_factory=Tally)

    def blank(self, namespace: str | None = None, agent_id: str | None = None) -> Memory:
        """Make an empty memory. The source's own namespaces stay apart, under the chosen one."""
        parts = [self.namespace, None if namespace == "default" else namespace]
        name = "/".join(filter(None, parts)) or "default"
        agent_id = agent_id or self.agent_id
        return Memory(content="", tenant=self.tenant, namespace=name, agent_id=agent_id)

    def quiet(self) -> "Job":
        """Return a copy that reports nothing, for a first look at a file."""
        return replace(self, tell=lambda _: None)

    def problem(self, file: Path | str, line: int, message: str) -> None:
        self.unread += 1
        self.tell(f"{file}:{line}: {message.removeprefix('body: ')}")

    @contextmanager
    def reading(self, file: Path | str, line: int = 1) -> Iterator[None]:
        """Report a record that cannot be read, and go on after the block."""
        try:
            yield
        except InvalidArguments as error:
            self.problem(file, getattr(error, "line", line), error.message)
        except OSError as error:
            self.problem(file, line, f"cannot be read: {error.strerror}")
        except sqlite3.Error as error:
            self.problem(file, line, f"cannot be read: {error}")
