"""The default store."""

from memory_server.api import IndexStore


class HybridMemory(IndexStore):
    """The conversation-aware ranker over the host's keyword and vector index."""
