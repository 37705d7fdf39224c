"""Cleaning, shortening and splitting text as the host does."""

from memory_server.knowledge.enrichment import guess_type, shortened
from memory_server.ledger.transaction import content_hash
from memory_server.recall.context import excerpt, inert
from memory_server.text.messages import clean_text, clean_texts
from memory_server.text.secrets import Chat, redact, redact_json
from memory_server.text.terms import UNSPACED, is_small_talk, plain_words, text_terms

__all__ = [
    "UNSPACED",
    "Chat",
    "clean_text",
    "clean_texts",
    "content_hash",
    "excerpt",
    "guess_type",
    "inert",
    "is_small_talk",
    "plain_words",
    "redact",
    "redact_json",
    "shortened",
    "text_terms",
]
