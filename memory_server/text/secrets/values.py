"""Cut the text around a cue into values, and tell which have the form of a key or passphrase."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_server.text.secrets.shapes import looks_random, shape_of

Span = tuple[int, int]
_UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
VALUE = re.compile(
    r"""(?P<quote>\\?["'`])(?<!\w.)(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,300}+)(?P=quote)"""
    r"|[“„«‘「][ ]?(?P<curly>[^\n“”«»’」]{1,100}?)[ ]?[”“»’」]"
    rf"""|(?P<bare>(?:(?![&;,]\w[\w ]{{0,20}}=|</|\\n)[^\s"'`\\{_UNSPACED}]|\b'\b){{1,300}}+)"""
    rf"|[{_UNSPACED}]{{1,40}}+"
)


class Token(NamedTuple):
    text: str
    span: Span
    quoted: bool
    ends_clause: bool


def values_in(text: str) -> Iterator[str]:
    """Yield a text's words without the quotes and punctuation around them."""
    return (token_of(text, found).text for found in VALUE.finditer(text))


def token_of(text: str, found: re.Match[str]) -> Token:
    if group := next((name for name in ("quoted", "curly") if found[name]), None):
        return Token(found[group], found.span(group), True, True)
    word = found[0]
    opened = word.lstrip("(") if word.count(")") < 2 else word
    opened = opened.removeprefix("**")
    value = opened.rstrip(",;.:)}?،").removesuffix("**").rstrip(":)") or opened
    start = found.end() - len(opened)
    ends = value != opened or text[found.end() : found.end() + 1] in ("", "\r", "\n", "，", "。")
    return Token(value, (start, start + len(value)), False, ends)


def is_key(value: str, name: str) -> bool:
    if re.fullmatch(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}", value):  # mostly an id
        return bool(re.search("api|token|secret|licen|access|auth|bearer|my key", name))
    code = not shape_of(value) and not re.fullmatch(r"[\w+/=-]++", value)
    return looks_random(value) and not (code and len(value) < 50)


def is_passphrase(value: str) -> bool:
    words = re.split(r"[-._]", value)
    return len(words) >= 3 and all(len(word) > 2 and word.isalpha() for word in words)
