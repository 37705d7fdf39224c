"""Keeps the files and the loaded shards in step, and starts again when the files are damaged."""

import gc
import logging
import shutil
import sqlite3
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from memory_server.core.errors import Unavailable
from memory_server.core.records import Change
from memory_server.search.disk import Added, Damaged, Disk, State
from memory_server.search.entries import Entry, describe
from memory_server.search.scheduling import Priority
from memory_server.search.shard import Shard
from memory_server.search.vectors import Embedded

log = logging.getLogger(__name__)

LOADED_PASSAGES = 500_000  # besides the largest shard; those used longest ago are unloaded
SHARD_OVERHEAD = 100  # the memory of an empty shard, in passages
SWEEP_SECONDS = 5  # the longest wait for searches that still read an earlier vector file


class Catalog:
    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()  # hold it while reading a shard
        self.priority = Priority()
        self._disk_lock = threading.RLock()  # taken first, where both are
        self._folder = folder
        self._shards: OrderedDict[int, Shard] = OrderedDict()
        try:
            self._disk = Disk(folder)
        except Damaged:
            self._begin_again()

    @property
    def state(self) -> State:
        return self._disk.state

    @property
    def waiting(self) -> dict[int, int]:
        """How many memories of each audience wait for vectors."""
        return dict(self._disk.waiting)

    @property
    def moved(self) -> Mapping[int, str]:
        """The audiences that need the multilingual model, with its identity once they have it."""
        return self._disk.moved

    def vocabulary(self, audience: int) -> int:
        return self._disk.vocabulary.get(audience, 0)

    @contextmanager
    def disk(self) -> Iterator[Disk]:
        """Use the files. If they prove damaged they are emptied, and `Damaged` is raised."""
        with self._disk_lock:
            try:
                if not self._disk.exists():
                    raise Damaged("missing")
                yield self._disk
            except sqlite3.OperationalError:
                raise  # such as a full disk
            except (Damaged, sqlite3.DatabaseError) as error:
                self._disk.close()
                self._begin_again()
                raise Damaged(type(error).__name__) from error

    def shards(self, audiences: Sequence[int]) -> list[Shard]:
        with self.lock:
            if all(audience in self._shards for audience in audiences):
                for audience in audiences:
                    self._shards.move_to_end(audience)
                return [self._shards[audience] for audience in audiences]
        with self.disk() as disk:
            shards = [self._shards.get(audience) or disk.load(audience) for audience in audiences]
            with self.lock:
                self._shards.update(zip(audiences, shards, strict=True))
                self._unload(keep=audiences)
            return shards

    def apply(self, changes: Sequence[Change], before: State, *, ahead: bool = False) -> None:
        """Index the keywords of the changes that follow the cursor. With `ahead`, they are the
        next ones of one audience, and the cursor stays."""
        forgotten: dict[int, list[int]] = defaultdict(list)
        added: dict[int, Added] = {}
        for change in changes:
            if change.seq <= before.reached(change.audience_id):
                continue
            added.pop(change.row, None)
            if change.kind == "forget":
                forgotten[change.audience_id].append(change.row)
            elif memory := change.memory:
                self.priority.give_way()
                entry = describe(memory)
                added[change.row] = Added(
                    change.row, change.audience_id, memory.version, change.seq, entry
                )
        by_audience: dict[int, list[Entry]] = defaultdict(list)
        for one in added.values():
            by_audience[one.audience].append(one.entry)
        joined = {
            audience: Entry(*map(b"".join, zip(*entries, strict=True)))
            for audience, entries in by_audience.items()
        }
        with self.disk() as disk:
            if (disk.state.cursor, disk.state.ahead) != (before.cursor, before.ahead):
                return  # the files were emptied meanwhile
            audiences = [*forgotten.keys() | joined.keys()]
            shards = dict(zip(audiences, self.shards(audiences), strict=True))
            vocabulary = {
                audience: disk.vocabulary.get(audience, 0)
                + shards[audience].postings.count_new(entries.postings)
                for audience, entries in joined.items()
            }
            state = disk.state.after(changes[-1], ahead=ahead)
            disk.write(forgotten, list(added.values()), vocabulary, state)
            with self.lock:
                for audience in shards:
                    del self._shards[audience]  # a failure must not leave it behind the files
                for audience, shard in shards.items():
                    if audience in forgotten:
                        shard.forget(forgotten[audience])
                    if audience in joined:
                        shard.add(joined[audience])
                    if shard.dead <= 100 + shard.messages.size // 3:
                        self._shards[audience] = shard

    def attach(
        self, embedder: str, embedded: Sequence[Embedded], on_searchable: Callable[[Disk], None]
    ) -> int:
        """Save vectors, and count the memories that were still waiting for them. The callback runs
        before the disk is synced: a crash in between only has them embedded again."""
        with self.disk() as disk:
            if disk.state.embedder != embedder:
                return 0
            try:
                with disk.write_vectors(embedded) as written:
                    self._attach_to_shards(written)
                    on_searchable(disk)
            except BaseException:
                self._unload_all()  # they may be ahead of the files
                raise
            return len(written)

    def _attach_to_shards(self, written: Sequence[tuple[int, int, Embedded]]) -> None:
        saved: dict[int, list[tuple[int, int, bytes, bytes]]] = defaultdict(list)
        for audience, first_cell, one in written:
            saved[audience].append((one.row, first_cell, one.summary, one.facts))
        with self.lock:
            for audience in saved.keys() & self._shards.keys():
                rows, first_cells, summaries, facts = zip(*sorted(saved[audience]), strict=True)
                shard = self._shards[audience]
                shard.attach(shard.find(rows), np.array(first_cells), b"".join(summaries), facts)

    def use_embedder(self, identity: str, cell: int) -> None:
        with self.disk() as disk:
            if disk.state.embedder == identity:
                return
            disk.use_embedder(identity, cell)
            self._unload_all()
        self._sweep()

    def move(self, audiences: Sequence[int], identity: str | None) -> None:
        if audiences:
            with self.disk() as disk:
                disk.move(audiences, identity)
                with self.lock:
                    for audience in audiences:
                        self._shards.pop(audience, None)

    def erase_forgotten(self) -> None:
        with self.disk() as disk:
            if disk.state.forgotten:
                try:
                    disk.rewrite()
                finally:
                    self._unload_all()
        if not self._sweep():
            raise Unavailable("An earlier file of the search index is still in use")

    def close(self) -> None:
        with self._disk_lock:
            self._disk.close()
            self._unload_all()
            self._disk.vectors.unmap()

    def _sweep(self) -> bool:
        end = time.monotonic() + SWEEP_SECONDS
        while True:
            with self._disk_lock:
                swept = self._disk.sweep()
            if swept or time.monotonic() > end:
                return swept
            gc.collect()  # a mapping lasts as long as anything refers to it
            time.sleep(0.05)

    def _unload(self, keep: Sequence[int]) -> None:
        sizes = {key: shard.passages.size + SHARD_OVERHEAD for key, shard in self._shards.items()}
        if sizes:
            del sizes[max(sizes, key=sizes.__getitem__)]  # the slowest to load again
        excess = sum(sizes.values()) - LOADED_PASSAGES
        for audience, size in sizes.items():
            if excess > 0 and audience not in keep:
                del self._shards[audience]
                excess -= size

    def _unload_all(self) -> None:
        with self.lock:
            self._shards.clear()

    def _begin_again(self) -> None:
        log.warning("The search index cannot be used; building it again from the ledger")
        shutil.rmtree(self._folder, ignore_errors=True)
        self._unload_all()
        self._disk = Disk(self._folder)
