"""Registers the built-in stores and the benchmark."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from memory_server.api import hookimpl

if TYPE_CHECKING:
    from memory_server.api import Section


@hookimpl
def memdock_stores() -> dict[str, str]:
    return {
        "hybrid_memory": "baselines.hybrid_memory:HybridMemory",
        "bm25_memory": "baselines.bm25_memory.store:BM25Memory",
        "amem_memory": "baselines.amem_memory.store:AMemMemory",
        "memoryos_memory": "baselines.memoryos_memory.store:MemoryOSMemory",
        "mem0_memory": "baselines.mem0_memory.store:Mem0Memory",
        "dense_memory": "baselines.reference:DenseMemory",
        "strong_bm25_memory": "baselines.reference:StrongBM25Memory",
        "fusion_memory": "baselines.reference:FusionMemory",
    }


@hookimpl
def memdock_settings() -> Iterable[type["Section"]]:
    from baselines.bench.settings import BenchSettings
    from baselines.settings import SECTIONS

    return (*SECTIONS, BenchSettings)


@hookimpl
def memdock_commands() -> dict[str, str]:
    return {
        "bench": "baselines.bench.commands:bench",
        "compare": "baselines.bench.commands:compare",
        "bench-reflection": "baselines.bench.commands:bench_reflection",
    }
