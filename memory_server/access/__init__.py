"""Who gets in, and what they may do once they are."""

from memory_server.access.caller import OWNER, Caller
from memory_server.access.rules import Access

__all__ = ["OWNER", "Access", "Caller"]
