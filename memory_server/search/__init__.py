"""The host index and its ranker. docs/ranking.md explains both."""

from memory_server.search.index import SearchIndex

__all__ = ["SearchIndex"]
