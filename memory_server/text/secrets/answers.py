"""Find the secret that a person gives when a reply has asked for it."""

from collections.abc import Iterator

from memory_server.text.secrets.cues import ABOUT_IT, KINDS, is_cue
from memory_server.text.secrets.shapes import Shape, shape_of
from memory_server.text.secrets.values import is_key, values_in
from memory_server.text.sentences import is_question, split_sentences

_BRIEF_WORDS = 6


def answers_with_secret(reply: str, answer: str) -> Iterator[str]:
    """Find the secret in a short answer to a reply whose last sentence speaks of one. Only a brief
    question surely asks for the password itself, and not for its device or its error."""
    last, values = "".join(split_sentences(reply)[-1:]), list(values_in(answer))
    lowered, asks = last.replace("İ", "i").lower(), is_question(last)

    def names(kind: str) -> bool:
        cues = (cue for cue in KINDS[kind].finditer(lowered) if is_cue(last, cue))
        return any(not ABOUT_IT.match(last, cue.end()) for cue in cues)

    if (asks or len(values) == 1) and names("password"):
        yield from (value for value in values if shape_of(value) == Shape.ORNATE)
        if asks and len(last.split()) <= _BRIEF_WORDS and len(values) <= 2:
            yield from (value for value in values[-1:] if shape_of(value) == Shape.CHOSEN)
    if asks and names("key"):
        yield from (value for value in values if is_key(value, lowered))
