"""Tell what a person or model said from what a host wrapped around it."""

import re
from collections.abc import Iterator, Sequence

_HINTS = ("<memor", "```", "<<<BEGIN_", "Runtime: agent=", "[message_id:")

_TAG = re.compile(
    r"<(?P<closes>/)?(?P<tag>memories|memory_context)(?:\s[^<>]{0,500}+)?>"
    r"|<<<(?:BEGIN|(?P<ends>END))_OPENCLAW_INTERNAL_CONTEXT>>>"
)
_FENCE = re.compile(r"^[ \t]*+```(?P<language>[^`\n]*+)$", re.MULTILINE)
_METADATA_LABEL = re.compile(
    r"Conversation info:"
    r"|[A-Z][\w ]{0,60}+(?:\(untrusted[^()]{0,60}+\):|(?:\([^()]{0,60}+\))?: ?⟦openclaw:ctx⟧)"
)
_HOST_LINE = re.compile(
    r"^Runtime: agent=\S++ \| \w++=.*+"
    r"|^\[message_id: ?[^\s\]]{1,200}+\](?:\s*+(?:ou|on)_[0-9a-f]{16,64}+:)?[ \t]*+",
    re.MULTILINE,
)
# The weekday sets the host's stamp apart from the first line of a pasted log.
_STAMP = re.compile(
    r"(?:\s*+\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?"
    r"(?: [A-Z]{0,5}+(?:[+-][\d:]{1,5})?)?\])++\s*+"
)
_MACHINE_PROMPT = re.compile(
    r"\s*+(?:\[OpenClaw heartbeat poll\]|\[cron:[\w-]++[ \]]|Read HEARTBEAT\.md if it exists"
    r"|Pre-compaction memory flush\.|A scheduled reminder has been triggered)"
)
_SILENCE = re.compile(r"[\s*`]*+(NO_REPLY|HEARTBEAT_OK)[\s*`.!]*+")

Span = tuple[int, int]


def strip_envelopes(text: str) -> str:
    """Remove injected memory blocks and host metadata. Other text comes back unchanged."""
    text = _without_stamp(text)
    if not any(hint in text for hint in _HINTS):
        return text
    for find in (_tagged_blocks, _fenced_blocks, _host_lines):
        text = _without_stamp(_cut(text, list(find(text))))
    return text


def without_machine_turns(messages: Sequence[tuple[str | None, str]]) -> list[int]:
    """The indices to keep: all but timer prompts, what answers them, and silent replies."""
    kept: list[int] = []
    machine = False
    heartbeat_from: int | None = None  # where a prompt that asks for HEARTBEAT_OK stands in `kept`
    for index, (role, text) in enumerate(messages):
        if role == "user" and (said := strip_envelopes(text)):
            machine = bool(_MACHINE_PROMPT.match(said))
            heartbeat_from = len(kept) if "HEARTBEAT_OK" in said else None
        if role == "assistant" and (silence := _SILENCE.fullmatch(text)):
            if heartbeat_from is not None and silence[1] == "HEARTBEAT_OK":
                del kept[heartbeat_from:]
        elif not machine:
            kept.append(index)
    return kept


def _without_stamp(text: str) -> str:
    stamp = _STAMP.match(text)
    return text[stamp.end() :] if stamp else text


def _cut(text: str, spans: list[Span]) -> str:
    if not spans:
        return text
    pieces, position = [], 0
    for start, end in sorted(spans):
        pieces.append(text[position:start])
        position = max(position, end)
    pieces.append(text[position:])
    return "\n\n".join(kept for piece in pieces if (kept := piece.strip()))


def _tagged_blocks(text: str) -> Iterator[Span]:
    """Pairs of tags laid out as a block. A tag within a sentence is someone talking about it."""
    opened: dict[str | None, list[re.Match[str]]] = {}
    for tag in _TAG.finditer(text):
        stack = opened.setdefault(tag["tag"], [])
        if not (tag["closes"] or tag["ends"]):
            wraps_tightly = _starts_line(text, tag) and text[tag.end() : tag.end() + 1] != " "
            if wraps_tightly or _ends_line(text, tag):
                stack.append(tag)
        elif stack and (_starts_line(text, tag) or _starts_line(text, stack[-1])):
            opener = stack.pop()
            if _starts_line(text, tag) or _ends_line(text, tag) or text[tag.start() - 1] != " ":
                yield opener.start(), tag.end()


def _starts_line(text: str, tag: re.Match[str]) -> bool:
    return text[max(tag.start() - 8, 0) : tag.start()].rstrip(" \t")[-1:] in ("", "\n")


def _ends_line(text: str, tag: re.Match[str]) -> bool:
    return text[tag.end() : tag.end() + 8].lstrip(" \t")[:1] in ("", "\r", "\n")


def _fenced_blocks(text: str) -> Iterator[Span]:
    """Fences in the language `memory`, and JSON fences under one of the host's labels."""
    start: int | None = None
    for fence in _FENCE.finditer(text):
        language = fence["language"].strip()
        if start is not None and not language:
            yield start, fence.end()
        start = fence.start() if language == "memory" else None
        if language == "json" and fence.start():
            line = text.rfind("\n", 0, fence.start() - 1) + 1
            if _METADATA_LABEL.fullmatch(_without_stamp(text[line : fence.start()]).strip()):
                start = line


def _host_lines(text: str) -> Iterator[Span]:
    return (line.span() for line in _HOST_LINE.finditer(text))
