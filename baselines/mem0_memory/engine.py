"""One mem0 `Memory`, confined to a folder of the store's."""

import hashlib
import logging
import os
import sqlite3
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from baselines.common.chroma import blank_unwritten_vectors, open_chroma
from baselines.common.indexed import BATCH, index_folder
from baselines.common.state import Record
from baselines.mem0_memory.adapters import SharedModels
from baselines.settings import Mem0Settings
from memory_server.api import LLM, Embedder, Settings, Unavailable, chunks

SCOPE = {"user_id": "user"}  # an instance serves one audience
EVERYTHING = 10**9


class Fact(Record):
    """One of mem0's memories, under mem0's id."""

    text: str
    source_ids: list[str]
    at: datetime
    extracted: bool  # otherwise a message word for word


def active_signals(config: Mem0Settings) -> list[str]:
    signals = {
        "semantic": True,
        "bm25": config.vector_store == "qdrant" and find_spec("fastembed"),
        "entities": find_spec("spacy") and find_spec("en_core_web_sm"),
    }
    return [name for name, active in signals.items() if active]


def _import_mem0(settings: Settings, signals: Collection[str]) -> Any:
    """Import mem0, having set the switches and the folder that it reads on import."""
    os.environ.update(MEM0_TELEMETRY="False", ORT_DISABLE_TELEMETRY="1")
    os.environ.update(MEM0_DIR=str(settings.data_dir / "mem0"))
    logging.getLogger("mem0").setLevel(logging.CRITICAL)  # its warnings quote memories
    warnings.filterwarnings("ignore", "Payload indexes have no effect")
    import mem0
    from mem0.utils import spacy_models

    if "entities" not in signals:  # or it would pip-install spaCy's model by itself
        spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
    return mem0


@cache
def _bm25_encoder(folder: Path | None, downloads: Path) -> Any:
    """Load the BM25 model. mem0 would download it to the temporary folder, and hide a failure."""
    from fastembed import SparseTextEmbedding

    try:
        return SparseTextEmbedding(
            "Qdrant/bm25", str(downloads), specific_model_path=folder and str(folder.expanduser())
        )
    except Exception:
        raise Unavailable("Cannot load Qdrant/bm25; set MEMORY_MEM0_BM25_MODEL") from None


class Engine:
    def __init__(
        self,
        data_dir: Path,
        settings: Settings,
        embedder: Embedder,
        llm: LLM | None,
        config: Mem0Settings | None = None,
    ) -> None:
        config = config or settings.section(Mem0Settings)
        signals = active_signals(config)
        mem0 = _import_mem0(settings, signals)
        self._folder = index_folder(data_dir, embedder, f"{config.vector_store}{signals}")
        encoder = "bm25" in signals and _bm25_encoder(config.bm25_model, settings.data_dir / "mem0")
        index: dict[str, Any] = {"collection_name": "memories", "path": str(self._folder)}
        if config.vector_store == "chroma":
            index["client"] = open_chroma(self._folder)
        else:
            index |= {"embedding_model_dims": embedder.dimensions, "on_disk": True}
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self._memory = mem0.Memory.from_config(
            {
                "vector_store": {"provider": config.vector_store, "config": index},
                "llm": unused,
                "embedder": unused,
                "history_db_path": ":memory:",  # on disk it would keep deleted text
            }
        )
        self.models = self._memory.llm = self._memory.embedding_model = SharedModels(embedder, llm)
        self._stores = [self._memory.vector_store]
        if "entities" in signals:
            self._stores.append(self._memory.entity_store)  # until opened, deletions pass it by
        for store in self._stores:
            store._bm25_encoder = encoder

    def add(
        self, messages: Sequence[dict[str, str]], at: datetime, *, infer: bool
    ) -> dict[str, str]:
        """Give mem0 messages, and return the new memories' texts by id."""
        self.models.today = at.date()
        with self._using_mem0():
            added = self._memory.add(
                [dict(message) for message in messages],
                metadata={"created_at": at.astimezone(UTC).isoformat()},
                infer=infer,
                **SCOPE,
            )
        return {result["id"]: result["memory"] for result in added["results"]}

    def search(self, text: str, count: int) -> list[dict[str, Any]]:
        with self._using_mem0():
            found = self._memory.search(text, filters=dict(SCOPE), top_k=count, explain=True)
        return list(found["results"])

    def ids(self) -> set[str]:
        index = self._memory.vector_store
        if hasattr(index, "collection"):  # Chroma's; mem0's own listing reads every payload
            return set(index.collection.get(include=[])["ids"])
        return {str(row.id) for row in index.list(top_k=EVERYTHING)[0]}

    def delete(self, ids: Iterable[str]) -> None:
        with self._using_mem0():
            for id_ in ids:
                self._memory.delete(id_)

    def restore(self, facts: Sequence[Fact]) -> None:
        """Index known facts under their ids, without the LLM."""
        from mem0.utils.lemmatization import lemmatize_for_bm25

        for batch in chunks(facts, BATCH):
            payloads = [
                {
                    "data": fact.text,
                    "hash": hashlib.md5(fact.text.encode(), usedforsecurity=False).hexdigest(),
                    "text_lemmatized": lemmatize_for_bm25(fact.text),
                    "created_at": fact.at.astimezone(UTC).isoformat(),
                    **SCOPE,
                }
                for fact in batch
            ]
            with self._using_mem0():
                vectors = self.models.embed_batch([fact.text for fact in batch])
                ids = [fact.id for fact in batch]
                self._memory.vector_store.insert(vectors=vectors, ids=ids, payloads=payloads)
                for fact in batch:
                    if fact.extracted:
                        self._memory._link_entities_for_memory(fact.id, fact.text, SCOPE)

    def recall_messages(self, messages: Iterable[dict[str, str]]) -> None:
        """Give back the latest messages, which the extractor is shown as context."""
        from mem0.memory.main import _build_session_scope

        for message in messages:
            self._memory.db.save_messages([message], _build_session_scope(SCOPE))

    def close(self) -> None:
        self._memory.close()
        for client in {id(store.client): store.client for store in self._stores}.values():
            client.close()

    def scrub(self) -> None:
        """Erase deleted text from the closed files, where it stays in free pages and in Chroma's
        log of writes."""
        for path in (*self._folder.glob("chroma.sqlite3"), *self._folder.rglob("storage.sqlite")):
            with closing(sqlite3.connect(path, isolation_level=None)) as database:
                if path.name == "chroma.sqlite3":
                    database.execute(
                        "UPDATE embeddings_queue SET metadata = NULL"
                        " WHERE id NOT IN (SELECT embedding_id FROM embeddings)"
                    )
                database.execute("VACUUM")

    @contextmanager
    def _using_mem0(self) -> Iterator[None]:
        self.models.outage = None
        try:
            yield
        finally:
            blank_unwritten_vectors(self._folder)
            if self.models.outage:
                raise self.models.outage
