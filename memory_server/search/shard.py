"""One audience's part of the index, in memory."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from memory_server.search.arrays import Array, Table, distinct, is_in, offsets, ranges
from memory_server.search.entries import ASSISTANT, FIRST_NAME, MESSAGE, PASSAGE, Entry
from memory_server.search.facts.extraction import SCALE
from memory_server.search.facts.labels import FACT, INSTRUCTION
from memory_server.search.postings import TERM_SHIFT, Postings
from memory_server.search.traits import substance
from memory_server.search.vectors import VectorFile, fact_type, summary_type
from memory_server.text.languages import LANGUAGES

MESSAGE_LINKS = [
    ("alive", "?"),
    ("first_passage", "i8"),
    ("first_fact", "i4"),
    ("facts", "i4"),
    ("length", "i4"),
    ("substance", "f4"),
    ("before", "i4"),  # the turns on either side, in the same session
    ("after", "i4"),
    ("thread", "i4"),  # the session's number; a memory that stands alone has its own
]
PASSAGE_LINKS = [
    ("message", "i4"),
    ("first_term", "i8"),
    ("first_cell", "i8"),
    ("cells", "i2"),
    ("asks", "f4"),  # how sure it is that it only asks for something
    ("handicap", "u1"),
    ("speaker", "u2"),  # the low bits of its message's, for scans
]
FACT_LINKS = [("message", "i4"), ("topic", "u1"), ("stated", "f4")]
# Long replies match everything and repeats say nothing new, so both need more to be candidates.
REPLY_HANDICAP, REPEAT_HANDICAP = 1, 8
NEVER = -(2**14)  # a head start that no agreement of signs makes up for


class Shard:
    """Messages and passages are known by their index here. Forgotten ones stay, marked dead."""

    def __init__(self, file: VectorFile, embedder: str) -> None:
        self.file, self.embedder = file, embedder
        self._summary = summary_type(file.cell)
        self.messages = Table(np.dtype(MESSAGE.descr + MESSAGE_LINKS))
        # Signs lie in columns of the widest integers that fit, which is what a scan reads fastest.
        self._lane = np.dtype(f"u{math.gcd(file.cell, 8)}")
        signs = ("signs", self._lane, (file.cell // self._lane.itemsize,))
        self.passages = Table(np.dtype([*PASSAGE.descr, *PASSAGE_LINKS, signs]), order="F")
        self.facts = Table(np.dtype([*fact_type(file.cell).descr, *FACT_LINKS]))
        self.postings = Postings()
        self.speakers: frozenset[int] = frozenset()  # by first name
        self.languages = np.zeros(len(LANGUAGES), int)  # how many live messages are in each
        self.dead = 0
        self.live_passages = 0
        self.live_length = 0
        self._terms = Table(np.dtype([("term", "i8")]))
        self._threads: dict[int, int] = {}
        self._head_start: Array | None = None

    def add(self, entries: Entry) -> Array:
        messages = np.frombuffer(entries.message, MESSAGE)
        passages = np.frombuffer(entries.passages, PASSAGE)
        postings = np.frombuffer(entries.postings, "<u8")
        added, parts = self.messages.append(messages), self.passages.append(passages)
        firsts = offsets(messages["passages"])
        self.messages["alive"][added] = True
        self.messages["first_passage"][added] = parts[firsts]
        self.messages["length"][added] = np.add.reduceat(passages["length"], firsts, dtype=int)
        self.messages["substance"][added] = substance(messages["traits"])
        self.messages["thread"][added] = [
            self._threads.setdefault(session, index) if session else index
            for index, session in zip(added.tolist(), messages["session"].tolist(), strict=True)
        ]
        self.passages["message"][parts] = added.repeat(messages["passages"])
        self.passages["speaker"][parts] = messages["speaker"].repeat(messages["passages"])
        self.passages["first_term"][parts] = self._terms.size + offsets(passages["terms"])
        self._terms.append((postings >> TERM_SHIFT).view([("term", "i8")]))
        self.postings.add(postings, parts.repeat(passages["terms"]))
        self.speakers |= set((messages["speaker"] & FIRST_NAME).tolist())
        np.add.at(self.languages, messages["language"], 1)
        self.live_passages += len(passages)
        self.live_length += int(passages["length"].sum())
        self._link(added)
        self._handicap(added)
        return added

    def attach(
        self,
        messages: Array,
        first_cells: Array,
        summaries: bytes | bytearray,
        facts: Sequence[bytes],
    ) -> None:
        """Record where these messages' vectors are, and add their facts."""
        summary = np.frombuffer(summaries, self._summary)
        counts, parts = self.messages["passages"][messages], self.passages_of(messages)
        within = offsets(summary["cells"])
        starts = (first_cells - within[offsets(counts)]).repeat(counts) + within
        self.passages["first_cell"][parts] = starts
        self.passages["cells"][parts] = summary["cells"]
        self.passages["signs"][parts] = summary["signs"].copy().view(self._lane)
        self.passages["asks"][parts] = summary["asks"]
        self._head_start = None

        records = np.frombuffer(b"".join(facts), fact_type(self.file.cell))
        counts = np.array([len(each) // records.itemsize for each in facts], np.intp)
        added = self.facts.append(records)
        self.facts["message"][added] = messages.repeat(counts)
        self.messages["first_fact"][messages] = self.facts.size - len(added) + offsets(counts)
        self.messages["facts"][messages] = counts
        self.facts["passage"][added] += self.messages["first_passage"][messages].repeat(counts)
        self.facts["first_cell"][added] += first_cells.repeat(counts)
        self.facts["topic"][added] = records["topics"].argmax(axis=1)
        self.facts["stated"][added] = records["labels"][:, [FACT, INSTRUCTION]].sum(axis=1) / SCALE

    def forget(self, rows: Collection[int]) -> None:
        gone = self.find(rows)
        self.messages["alive"][gone] = False
        self.facts["message"][self.facts_of(gone)] = 0
        self.dead += len(gone)
        self.live_passages -= int(self.messages["passages"][gone].sum())
        self.live_length -= int(self.messages["length"][gone].sum())
        speakers = self.messages["speaker"][self.messages["alive"]]
        self.speakers = frozenset(distinct(speakers & FIRST_NAME).tolist())
        np.subtract.at(self.languages, self.messages["language"][gone], 1)
        self._link(gone)
        self._handicap(gone)

    def find(self, rows: Collection[int]) -> Array:
        """The live messages with these ledger rows, by rising row."""
        found = np.flatnonzero(self.among(rows))
        return found[self.messages["row"][found].argsort()]

    def among(self, rows: Collection[int]) -> Array:
        wanted = rows if isinstance(rows, np.ndarray) else np.fromiter(rows, np.int64, len(rows))
        return self.messages["alive"] & is_in(self.messages["row"], wanted)

    def passages_of(self, messages: Array) -> Array:
        return ranges(self.messages["first_passage"][messages], self.messages["passages"][messages])

    def facts_of(self, messages: Array) -> Array:
        return ranges(self.messages["first_fact"][messages], self.messages["facts"][messages])

    def terms_of(self, message: int) -> list[int]:
        """List a message's terms, in the order that they first appear in each passage."""
        first = self.messages["first_passage"].item(message)
        last = first + self.messages["passages"].item(message) - 1
        starts = self.passages["first_term"]
        end = starts.item(last) + self.passages["terms"].item(last)
        terms: list[int] = self._terms["term"][starts.item(first) : end].tolist()
        return terms

    def signs_of(self, passages: Array) -> Array:
        return np.ascontiguousarray(self.passages["signs"][passages]).view(np.uint8)

    def scan(self, signs: Array) -> Array:
        """How many of these signs each passage shares, less its handicap."""
        if self._head_start is None:
            usable = self.passages["cells"] > 0
            if self.dead:
                usable &= self.messages["alive"].take(self.passages["message"])
            self._head_start = np.where(usable, self.passages["handicap"] * -self.step, NEVER)
        shared = self._head_start.copy()
        for column, lane in zip(self.passages["signs"].T, ~signs.view(self._lane), strict=True):
            shared += np.bitwise_count(column ^ lane)
        return shared

    @property
    def step(self) -> np.int16:
        """What a point of handicap costs in a scan."""
        return np.int16(self.file.cell // 4 or 1)

    def _handicap(self, changed: Array) -> None:
        """Handicap the messages worded like these. All but the last stored are repeats."""
        wording = self.messages["wording"]
        low_bits = wording.astype(np.uint16)
        alike = np.flatnonzero(is_in(low_bits, low_bits[changed]) & self.messages["alive"])[::-1]
        role, speaker = self.messages["role"][alike], self.messages["speaker"][alike]
        handicap = REPEAT_HANDICAP + REPLY_HANDICAP * ((role == ASSISTANT) & (speaker == 0))
        handicap[np.unique(wording[alike] ^ speaker ^ role, return_index=True)[1]] -= (
            REPEAT_HANDICAP
        )
        counts = self.messages["passages"][alike]
        self.passages["handicap"][self.passages_of(alike)] = handicap.repeat(counts)
        self._head_start = None

    def _link(self, changed: Array) -> None:
        """Chain the turns of each session that these messages belong to."""
        thread = self.messages["thread"]
        turns = np.flatnonzero(is_in(thread, distinct(thread[changed])) & self.messages["alive"])
        order = (self.messages["row"][turns], self.messages["position"][turns], thread[turns])
        turns = turns[np.lexsort(order)]
        joined = thread[turns[1:]] == thread[turns[:-1]]
        # With no session, a run of messages in one voice is a list of notes and no conversation.
        voice = self.messages["speaker"][turns] ^ self.messages["role"][turns]
        joined &= (self.messages["session"][turns[1:]] > 0) | (voice[1:] != voice[:-1])
        before, after = self.messages["before"], self.messages["after"]
        before[turns] = after[turns] = 0
        before[turns[1:]] = turns[:-1] * joined
        after[turns[:-1]] = turns[1:] * joined
