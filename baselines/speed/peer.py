"""mem0 on Chroma, in this process and with our embedder."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from baselines.bench.scratch import scratch_variables
from baselines.mem0_memory.engine import Engine, Fact
from baselines.speed.corpus import open_host
from memory_server.embedding import Embedder
from memory_server.ledger.rows import chunks
from memory_server.settings import Settings

BATCH = 5000


@contextmanager
def open_mem0(folder: Path, embedder: Embedder) -> Iterator[Engine]:
    folder.mkdir(parents=True, exist_ok=True)
    variables = scratch_variables("mem0_memory", folder, use_llm=False)
    settings = Settings.load(**variables, MEMORY_MEM0_VECTOR_STORE="chroma")
    with closing(Engine(folder, settings, embedder, None)) as engine:
        yield engine


def fill_mem0(folder: Path, ours: Path, on_done: Callable[[int], None]) -> None:
    """Insert a prepared corpus in bulk, with the vectors that our index holds for it."""
    with open_host(ours) as host, open_mem0(folder, host.embedder) as engine:
        vectors: dict[str, list[float]] = {}
        engine.models.embed_batch = lambda texts, *_: [vectors[text] for text in texts]  # type: ignore[method-assign]
        held = engine.ids()
        for rows in chunks(range(1, host.ledger.head() + 1), BATCH):
            new = [m for m in host.ledger.by_rows(rows).values() if m.id not in held]
            known = host.index.vectors([memory.row for memory in new])
            for memory in new:
                vector = known.get(memory.row)
                vector = host.embedder.embed([memory.content])[0] if vector is None else vector
                vectors[memory.content] = vector.tolist()
            engine.restore(
                [
                    Fact(id=m.id, text=m.content, source_ids=[], at=m.timestamp, extracted=False)
                    for m in new
                ]
            )
            vectors.clear()
            on_done(rows[-1])
