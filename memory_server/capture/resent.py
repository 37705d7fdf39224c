"""Telling resent history from new messages by their place in the session.

In doubt a message is new: a duplicate costs less than a loss."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from memory_server.core.records import Memory
from memory_server.forgetting.stand_ins import REST
from memory_server.forgetting.tombstones import Purged, name_of
from memory_server.forgetting.wordings import earlier_wordings
from memory_server.ledger import Transaction
from memory_server.ledger.rows import by_session
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import content_hash

# A message, and then how it may have been stored while other secrets were known.
Forms = Sequence[Memory]

_SAME_MOMENT_SECONDS = 60  # hosts stamp one message slightly differently in different places
_SHORT_REPLY_CHARS = 16
_STARTS_TRIED = 4
_LOOK_BACK = 200  # stored messages compared, beyond the length of the request
_RETRY_SECONDS = 3600  # one exchange that comes again later than this was said again

_SESSION_END = by_session(
    select(*memories.c["row", "role", "speaker", "content_hash", "external_id"])
    .add_columns(*memories.c["occurred_at", "created_at", "updated_at", "deleted_at"])
    .where(
        memories.c.audience_id == bindparam("audience"),
        memories.c.agent_id.is_not_distinct_from(bindparam("agent")),
        memories.c.role.is_not(None),
        memories.c.source.is_distinct_from(REST),
    )
    .order_by(memories.c.position.desc())
    .limit(bindparam("count"))
)


@dataclass(eq=False)
class Stored:
    """A message of the session, also one that is forgotten or purged."""

    wordings: dict[Hashable, bool]  # each fingerprint, and whether it was corrected since
    name: int | None
    occurred_at: float
    created_at: float
    removed: bool
    purged: bool = False
    role: str | None = None  # not known once it is purged
    sure: bool = True  # not so if only the lengths of its words are known


class Match(NamedTuple):
    stored: Stored
    corrected: bool

    @property
    def outdated(self) -> bool:
        return self.corrected or self.stored.removed


def find_resent(
    transaction: Transaction, forms: Sequence[Forms], purged: Purged
) -> dict[int, Match]:
    """Find which of one session's messages repeat the stored ones, by their index."""
    said = [each[0] for each in forms]
    if not said or (len(said) == 1 and said[0].external_id):
        return {}
    prints = [[found for form in each for found in _prints(form, purged)] for each in forms]
    stored = _session_end(transaction, said, purged, {each for one in prints for each in one})
    found = _Alignment(said, prints, stored, transaction.now).matches()
    # Word lengths prove nothing. A transcript that goes on from that very place does.
    sure = [index for index, match in found.items() if match.stored.sure]
    last = max(sure) if len(sure) > 1 else -1
    if doubtful := {m.stored for index, m in found.items() if index > last and not m.stored.sure}:
        stored = [old for old in stored if old not in doubtful]
        found = _Alignment(said, prints, stored, transaction.now).matches()
    found = {index: match for index, match in found.items() if match.stored.sure or index < last}
    if any(match.outdated for match in found.values()):
        return found  # also if the client has given these messages ids since
    return {index: match for index, match in found.items() if not said[index].external_id}


def _prints(memory: Memory, purged: Purged) -> tuple[Hashable, ...]:
    return (memory.role, memory.speaker, content_hash(memory.content)), *purged.fingerprints(memory)


def _session_end(
    transaction: Transaction, said: Sequence[Memory], purged: Purged, wanted: set[Any]
) -> list[Stored]:
    audience_id = transaction.audience_of(said[0])
    where = {
        "audience": audience_id,
        "agent": said[0].agent_id,
        "session": said[0].session_id,
        "count": len(said) + _LOOK_BACK,
    }
    connection = transaction.connection
    rows = connection.execute(_SESSION_END[said[0].session_id is not None], where).all()
    earlier = earlier_wordings(connection, (r.row for r in rows if r.updated_at != r.created_at))
    stored = {}
    for row in rows:
        hashes = dict.fromkeys(map(content_hash, earlier[row.row]), True)
        hashes[row.content_hash] = False
        stored[row.row] = Stored(
            {(row.role, row.speaker, hashed): old for hashed, old in hashes.items()},
            name_of(row.external_id),
            row.occurred_at,
            row.created_at,
            removed=row.deleted_at is not None,
            role=row.role,
        )
    for stone in purged.stones:
        if (fingerprint := (stone.look, stone.thread)) in wanted:
            times = stone.occurred_at, stone.created_at
            sure = stone.outline is None
            blank = Stored({}, stone.name, *times, removed=True, purged=True, sure=sure)
            stored.setdefault(stone.row, blank).wordings[fingerprint] = stone.corrected
    ordered = [stored[row] for row in sorted(stored)]
    if stored and purged.follow(max(stored), audience_id, said):
        ordered.append(Stored({}, None, 0, 0, removed=True))  # so that none is taken for the last
    return ordered


class Run(NamedTuple):
    """Messages of the request that equal as many stored ones in a row."""

    start: int  # in the request
    place: int  # among the stored
    matches: list[Match]

    @property
    def end(self) -> int:
        return self.place + len(self.matches)

    @property
    def indices(self) -> range:
        return range(self.start, self.start + len(self.matches))

    @property
    def outdated(self) -> bool:
        return any(match.outdated for match in self.matches)


class _Alignment:
    def __init__(
        self,
        said: Sequence[Memory],
        prints: Sequence[Sequence[Hashable]],
        stored: Sequence[Stored],
        now: float,
    ) -> None:
        self.said, self.prints, self.stored, self.now = said, prints, stored, now
        self.names = [name_of(memory.external_id) for memory in said]
        self.places = defaultdict(list)
        for place, old in enumerate(stored):
            for fingerprint in old.wordings:
                self.places[fingerprint].append(place)
        self.last_turn = max((at for at, old in enumerate(stored) if old.role == "user"), default=0)
        self.times = Counter(each.occurred_at for both in (said, stored) for each in both)
        self.turns = self._turns(range(len(said)))

    def matches(self) -> dict[int, Match]:
        runs = list(self._resent())
        short = runs and max(run.end for run in runs) < len(self.stored)
        if short and not any(run.outdated for run in runs):
            # An old stretch of the session, or its end and then the same words again?
            overlaps = [run for run in self._runs_at(0, 0) if run.end == len(self.stored)]
            runs = [max(overlaps, key=lambda run: len(run.matches))] if overlaps else runs
        return {i: m for run in runs for i, m in zip(run.indices, run.matches, strict=True)}

    def _resent(self) -> Iterator[Run]:
        """Find the messages that are resent. A transcript opens with its history. After a new turn,
        a run must speak for itself."""
        opening: list[Run] = []
        index = floor = 0
        in_history = True
        while index < len(self.said):
            is_turn = self.said[index].role == "user"
            runs = self._runs_at(index, floor)
            if index == 1 and opening:  # a summary is stored after the turns that it precedes
                kept = (run for run in self._runs_at(1, 0) if run.end == opening[0].place)
                runs += [run for run in kept if len(run.matches) > 1]
            run = max(runs, key=self._strength, default=None)
            if run is None:
                in_history, index = in_history and not is_turn, index + 1
                continue
            turns = [each for each in run.indices if self.said[each].role == "user"]
            after_summary = index == 1 and turns and run.outdated
            if not (is_turn or index == 0 or (in_history and opening) or after_summary):
                index = min(turns, default=run.indices.stop)  # past the reply to something new
                continue
            index = run.indices.stop
            if in_history:
                opening.append(run)
                floor = run.end
            elif self._speaks_for_itself(run):
                yield run
                floor = run.end
        if opening and self._is_history(opening):
            yield from opening
        else:
            yield from filter(self._has_its_time, opening)

    def _is_history(self, runs: Sequence[Run]) -> bool:
        first, reaches_end = runs[0], runs[-1].end == len(self.stored)
        corrected = first.matches[0].corrected
        from_start = first.place == 0 or self.said[0].session_id is None
        if self.turns > 1:
            several = sum(self._turns(run.indices) for run in runs) > 1
            telling = several or reaches_end or from_start or first.outdated
            long = any(len(run.matches) > 1 for run in runs)
            return corrected or first.end == len(self.stored) or (long and telling)
        return self._is_retry(first)

    def _is_retry(self, run: Run) -> bool:
        """Tell whether a lone exchange retries the latest one. It can repeat no other."""
        message, (old, corrected) = self.said[run.indices[-1]], run.matches[-1]
        length, reaches_end = len(run.matches), run.end == len(self.stored)
        latest = run.end > self.last_turn
        opens_session = run.place == 0 and message.session_id is not None
        replayed = latest and any(
            match.corrected or (match.stored.removed and opens_session) for match in run.matches
        )
        if message.occurred_at:
            late = message.occurred_at - old.occurred_at
            timely = late <= 0 if old.removed else late < _SAME_MOMENT_SECONDS
        else:
            grew = reaches_end and 1 < length < len(self.said)
            timely = replayed or grew or self.now - old.created_at < _RETRY_SECONDS
        if length > 1:
            return timely and (reaches_end or run.outdated)
        if corrected:
            return timely and latest
        said_again = len(self.said) == 1 and not replayed
        doubtful = said_again and (old.removed or len(message.content) < _SHORT_REPLY_CHARS)
        return timely and reaches_end and not doubtful

    def _speaks_for_itself(self, run: Run) -> bool:
        # After compaction, one message stands for all that came before.
        summarised = run.start == 1 and run.end == len(self.stored)
        telling = self._turns(run.indices) > 1 or run.outdated or summarised
        return (len(run.matches) > 1 and telling) or self._has_its_time(run)

    def _has_its_time(self, run: Run) -> bool:
        """Tell whether a message is known by its time. One that others share tells nothing."""
        at = self.said[run.start].occurred_at
        own = sum(match.stored.occurred_at == at for match in run.matches)
        return own > 0 and self.times[at] == 2 * own

    def _turns(self, indices: range) -> int:
        return sum(self.said[index].role == "user" for index in indices)

    def _strength(self, run: Run) -> tuple[int, bool, int]:
        return len(run.matches), run.end == len(self.stored), -run.place

    def _runs_at(self, index: int, floor: int) -> list[Run]:
        tried: set[int] = set()
        for starts in map(self.places.__getitem__, self.prints[index]):
            first = bisect_left(starts, floor)
            tried.update(starts[first : first + _STARTS_TRIED], starts[-_STARTS_TRIED:])
        runs = (Run(index, at, list(self._follow(index, at))) for at in tried if at >= floor)
        return [run for run in runs if run.matches]

    def _follow(self, index: int, place: int) -> Iterator[Match]:
        for step in range(min(len(self.said) - index, len(self.stored) - place)):
            at, name = self.said[index + step].occurred_at, self.names[index + step]
            old = self.stored[place + step]
            same = [
                old.wordings[each] for each in self.prints[index + step] if each in old.wordings
            ]
            timed = at and old.occurred_at != old.created_at
            apart = timed and abs(at - old.occurred_at) >= _SAME_MOMENT_SECONDS
            if not same or apart or (name and old.name and name != old.name):
                return
            yield Match(old, same[0])
