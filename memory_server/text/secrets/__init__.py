"""Finding passwords, keys and tokens in text, and redacting them."""

from memory_server.text.secrets.chats import Chat, RecentChats
from memory_server.text.secrets.redaction import REDACTED, redact, redact_json

__all__ = ["REDACTED", "Chat", "RecentChats", "redact", "redact_json"]
