"""Cuts a long message into passages, at paragraphs or sentences where it can."""

import re

LONGEST = 600  # bytes of UTF-8, which track the amount said better than characters do
BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n\s*\n", r"(?<!\d)[.!?]\s|[。！？\n]", r"[,;:]\s|[，；、]", r"\s")
]


def split_passages(text: str) -> list[tuple[int, int]]:
    """Character spans that cover the text. There is always one."""
    spans: list[tuple[int, int]] = []
    start = 0
    while True:
        window = text[start : start + LONGEST].encode(errors="replace")[:LONGEST]
        room = len(window.decode(errors="ignore"))
        left = len(text) - start
        if left <= room:
            return [*spans, (start, len(text))]
        room = min(room, left * 2 // 3)  # leave no scrap for the end
        end = _last_break(text, start + room // 2, start + room)
        spans.append((start, end))
        start = end


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
