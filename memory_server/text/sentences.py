"""Splits text into sentences, in any language."""

import re
from itertools import pairwise

import sentencex

Span = tuple[int, int]

_LINE = re.compile(r"\S[^\n]{0,1999}")  # the splitter is slow on a very long line
_LONGEST_OWN = 300
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+")


def sentence_spans(text: str) -> list[Span]:
    """Return where each sentence starts and ends. A line break always ends one."""
    spans = []
    for line in _LINE.finditer(text):
        readable = line[0].encode(errors="replace").decode()
        for found in sentencex.get_sentence_boundaries("en", readable):
            if sentence := found["text"].strip():
                start = line.start() + readable.index(sentence, found["start_index"])
                spans.append((start, start + len(sentence)))
    return spans


def split_sentences(text: str) -> list[str]:
    """Split a text into sentences, each with the space after it, so that they join to the text."""
    mid_line = {
        second.start()
        for first, second in pairwise(_LINE.finditer(text))
        if "\n" not in text[first.end() : second.start()]
    }
    starts = [start for start, _ in sentence_spans(text)[1:] if start not in mid_line]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)]) if start < end]


def without_code(text: str) -> str:
    """Drop what stands between triple backticks, which people also open in mid-line."""
    return "\n".join(text.split("```")[::2])


def own_sentences(text: str) -> list[str]:
    """List a writer's own sentences of ordinary length, outside code blocks and quoted lines."""
    lines = without_code(text).splitlines()
    own = (line.strip() for line in lines if not line.startswith(("    ", "\t")))
    prose = "\n".join(_BULLET.sub("", line) for line in own if not line.startswith(">"))
    return [
        part for part in map(str.strip, split_sentences(prose)) if 0 < len(part) <= _LONGEST_OWN
    ]


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))
