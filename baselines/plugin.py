"""Registers the built-in stores and the benchmark."""

from memory_server.hooks import hookimpl


@hookimpl
def memdock_stores() -> dict[str, str]:
    return {"hybrid_memory": "baselines.hybrid_memory:HybridMemory"}
