"""The changes that stages plan: what each does to the ledger, and how it is taken back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from sqlalchemy import delete, select, tuple_, update

from memory_server.capture.write import write_memories
from memory_server.core.records import Memory
from memory_server.knowledge.conflicts.pairs import flag
from memory_server.knowledge.conflicts.supersession import supersede
from memory_server.knowledge.conflicts.verdicts import Verdict
from memory_server.knowledge.graph.linking import Links
from memory_server.knowledge.marks import Mark, line_key, rewordings, save_mark
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.facts import fact_marks
from memory_server.ledger.tables.knowledge import pairs
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.proposals import proposals
from memory_server.proposals import Proposal, file_proposal
from memory_server.reflection.scoring import Score

Detail = dict[str, Any]


@dataclass
class Change:
    """A planned change to a memory. By itself it changes only a score. `detail` is journalled, so
    it holds no text."""

    kinds: ClassVar[tuple[str, ...]] = ("rating", "reinforcement", "promotion", "demotion")
    per_transaction: ClassVar[int] = 20  # so that a caller's write never waits long

    kind: str
    memory: Memory
    others: Sequence[Memory] = ()  # it is dropped if one of these has changed since it was planned
    confidence: float = 1.0
    detail: Detail = field(default_factory=dict)
    score: Score | None = None
    text: str | None = None  # what it would write, for a dry run

    def apply(self, transaction: Transaction) -> bool:
        return True

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        """Take the change back. False where someone has since changed what it changed."""
        return True


class FirstScore(Change):
    kinds = ("score",)
    per_transaction = 500


def rescored(old: Score, **fields: Any) -> tuple[Score, Detail]:
    """Return the score with these fields changed, and what the journal needs to undo that."""
    undoable = [name for name in fields if not name.endswith("_seen")]
    detail = {
        "before": {name: getattr(old, name) for name in undoable},
        "after": {name: fields[name] for name in undoable},
    }
    return old._replace(**fields), detail


def rescore(kind: str, memory: Memory, old: Score, **fields: Any) -> Change:
    score, detail = rescored(old, **fields)
    return Change(kind, memory, detail=detail, score=score)


class Collapse(Change):
    """Retires a memory in favour of `others[0]`, which says the same."""

    kinds = ("duplicate",)

    def apply(self, transaction: Transaction) -> bool:
        self.detail |= {"status": self.memory.status, "valid_until": self.memory.valid_until}
        self.detail["kept"] = self.others[0].id
        supersede(transaction, self.memory, self.others[0], "duplicate")
        return True

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        if memory.replaced_by != detail["kept"]:
            return False
        before = {name: detail[name] for name in ("status", "valid_until")}
        transaction.update(memory, "undo", replaced_by=None, **before)
        return True


class SetStatus(Change):
    kinds = ("expiry", "archival", "revival")

    def apply(self, transaction: Transaction) -> bool:
        self.detail["was"] = self.memory.status
        transaction.update(self.memory, self.kind, status=self.detail["status"])
        return True

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        if memory.status != detail["status"] or (
            memory.replaced_by and memory.status == "outdated"
        ):
            return False
        transaction.update(memory, "undo", status=detail["was"])
        return True


@dataclass(kw_only=True)
class FlagConflict(Change):
    """Flags that the newer `others[0]` disagrees. Both stay."""

    kinds = ("contradiction",)
    verdict: Verdict

    def apply(self, transaction: Transaction) -> bool:
        opened = flag(transaction, self.memory, self.others[0], self.verdict)
        self.detail["opened"] = opened
        return opened

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        if detail["opened"]:
            still_open = update(pairs).where(pairs.c.id == detail["pair"], pairs.c.state == "open")
            transaction.connection.execute(still_open, {"state": "judged"})
        return True


@dataclass(kw_only=True)
class Derive(Change):
    """Adds a memory beside `memory` and `others`, its sources."""

    kinds = ("summary", "fact", "insight")
    new: Memory

    def apply(self, transaction: Transaction) -> bool:
        sources = [self.memory, *self.others]
        self.new.run_id = transaction.run_id
        self.new.metadata["source_ids"] = [source.id for source in sources]
        write_memories(transaction, [self.new], source_rows=[source.row for source in sources])
        self.detail["made"] = self.new.id
        return True

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        for made in transaction.find(select_memories(memories.c.id == detail["made"], LIVE)):
            transaction.delete(made, "undo")
        return True


@dataclass(kw_only=True)
class Settle(Change):
    """Marks a fact as replaced by one of `others[0]`, with what the LLM wrote beside it."""

    kinds = ("settled",)
    mark: Mark

    def apply(self, transaction: Transaction) -> bool:
        own = select(fact_marks.c.state).filter_by(memory_row=self.memory.row, key=self.mark.key)
        if transaction.connection.scalar(own) in ("pinned", "dropped"):
            return False
        marks = [self.mark]
        for made in rewordings(transaction, self.memory, self.mark.key):
            whole = replace(self.mark, key=line_key(made.content), start=0, text=made.content)
            marks.append(replace(whole, memory_row=made.row))
        for mark in marks:
            save_mark(transaction, self.memory, mark)
        self.detail["marks"] = [[mark.memory_row, mark.key] for mark in marks]
        return True

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        keys = tuple_(fact_marks.c.memory_row, fact_marks.c.key).in_(
            list(map(tuple, detail["marks"]))
        )
        settled = update(fact_marks).where(keys, fact_marks.c.state == "replaced")
        plain = {"state": "plain", "successor_row": None, "successor_text": None}
        transaction.revise(memory.audience_id)
        return bool(transaction.connection.execute(settled.values(plain)).rowcount)


@dataclass(kw_only=True)
class Propose(Change):
    kinds = ("proposal",)
    proposal: Proposal

    def apply(self, transaction: Transaction) -> bool:
        self.proposal.run_id = transaction.run_id
        filed = file_proposal(transaction, self.proposal)
        self.detail |= {"proposal": self.proposal.id, "source": self.proposal.source}
        return filed

    @staticmethod
    def undo(transaction: Transaction, memory: Memory, detail: Detail) -> bool:
        waiting = (proposals.c.id == detail["proposal"], proposals.c.status == "pending")
        return bool(transaction.connection.execute(delete(proposals).where(*waiting)).rowcount)


@dataclass(kw_only=True)
class Link(Change):
    """Indexes a batch's entities. Like a first score, it is not undone."""

    kinds = ("link",)
    per_transaction = 1
    links: Links

    def apply(self, transaction: Transaction) -> bool:
        return bool(self.links.save(transaction.connection))


class Purge(Change):
    """Erases a deleted memory. This is the one change that cannot be undone."""

    kinds = ("purge",)

    def apply(self, transaction: Transaction) -> bool:
        transaction.purge([self.memory.row])
        return True


_CLASSES: list[type[Change]] = [Change, *Change.__subclasses__()]
CHANGES = {kind: cls for cls in _CLASSES for kind in cls.kinds}
