"""Vector index folders. They are rebuilt from a store's state whenever they differ from it."""

import hashlib
import secrets
import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from baselines.common.baseline import ConfigT, VectorBaseline
from memory_server.api import Embedder, Unavailable

BATCH = 256


class Closable(Protocol):
    def close(self) -> None: ...


IndexT = TypeVar("IndexT", bound=Closable)


class IndexedBaseline(VectorBaseline[ConfigT], Generic[ConfigT, IndexT]):
    """A baseline whose saved state is the truth, and whose index is brought in line with it."""

    _index: IndexT | None = None
    index_is_current = False

    @abstractmethod
    def open_index(self) -> IndexT: ...

    @abstractmethod
    def update_index(self, index: IndexT) -> None:
        """Make the index hold what the state holds."""

    @contextmanager
    def index(self) -> Iterator[IndexT]:
        """Yield the index, up to date. One that fails may be damaged, so it is built anew."""
        try:
            self._index = self._index or self.open_index()
            if not self.index_is_current:
                self.update_index(self._index)
                self.index_is_current = True
            yield self._index
        except Unavailable:
            raise
        except Exception:
            self.close_index()
            for folder in self.data_dir.glob("index-*"):
                shutil.rmtree(folder, ignore_errors=True)
            raise

    def close_index(self) -> None:
        index, self._index, self.index_is_current = self._index, None, False
        if index:
            index.close()

    def close(self) -> None:
        self.close_index()
        super().close()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def index_folder(data_dir: Path, embedder: Embedder, variant: str = "") -> Path:
    """The folder for this embedder's vectors. Those of any other are deleted."""
    if not embedder.identity:
        raise Unavailable(embedder.problem or "The embedding model is loading")
    prefix = f"index-{digest(embedder.identity + variant)}-"
    # A new name each time: Chroma remembers by path that a folder failed to open.
    folder = next(data_dir.glob(f"{prefix}*"), data_dir / f"{prefix}{secrets.token_hex(4)}")
    for other in set(data_dir.glob("index-*")) - {folder}:
        shutil.rmtree(other)
    return folder
