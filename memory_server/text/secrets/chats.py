"""Redacting the secrets that only an earlier message of the conversation gives away."""

import threading
import time
from collections import deque
from collections.abc import Hashable, Sequence

from memory_server.text.secrets.answers import answers_with_secret
from memory_server.text.secrets.redaction import MOST_KNOWN, REDACTED, other_redactions, redact

_QUESTION_CHARS = 150  # at the end of a reply
_ANSWER_CHARS, _ANSWER_WORDS = 300, 6
_MOST_CHATS, _IDLE_SECONDS = 1000, 3600


def _is_short(text: str) -> bool:
    return len(text) <= _ANSWER_CHARS and len(text.split()) <= _ANSWER_WORDS


class Chat:
    """What a conversation's messages mean for its next ones, each with its message's hash."""

    def __init__(self) -> None:
        self._secrets: dict[str, int] = {}
        self._question = "", 0
        self._redacted: deque[int] = deque(maxlen=MOST_KNOWN)

    def redact(self, messages: Sequence[tuple[str, str]]) -> list[str]:
        """Redact each `(role, text)`. What these messages told before counts only from their place
        on, so that a resent transcript comes out the same."""
        resent = {hash(text) for _, text in messages}
        secrets = {secret: by for secret, by in self._secrets.items() if by not in resent}
        from_start = len(messages) > 2 and self._question[1] in resent
        question = ("", 0) if from_start else self._question
        known, texts = list(secrets), []
        for role, text in messages:
            if role == "user" and question[0] and _is_short(text):
                for secret in answers_with_secret(question[0], text):
                    known.append(secret)
                    secrets.setdefault(secret, question[1])
            count = len(known)
            texts.append(redact(text, known))
            for secret in known[count:]:
                secrets.setdefault(secret, hash(text))
            if text:
                question = texts[-1][-_QUESTION_CHARS:] if role == "assistant" else "", hash(text)
        self._secrets, self._question = dict([*secrets.items()][-MOST_KNOWN:]), question
        self._redacted += {hash(text) for text in texts if REDACTED in text} - {*self._redacted}
        return texts

    def earlier_redactions(self, text: str) -> list[str]:
        """List what a text may have come out as while secrets were known that no longer are."""
        return [each for each in other_redactions(text) if hash(each) not in self._redacted]


class RecentChats:
    """The conversations of the last hour. No file holds them."""

    def __init__(self) -> None:
        self._chats: dict[Hashable, tuple[Chat, float]] = {}
        self._lock = threading.Lock()

    def of(self, key: Hashable) -> Chat:
        chats, now = self._chats, time.monotonic()
        with self._lock:
            while chats:
                oldest, (_, used_at) = next(iter(chats.items()))
                if len(chats) <= _MOST_CHATS and now - used_at < _IDLE_SECONDS:
                    break
                del chats[oldest]
            chat, _ = chats.pop(key, (Chat(), now))
            chats[key] = chat, now
        return chat
