"""Tell what a person or model said from what a host wrapped around it."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import partial

from memory_server.text.terms import UNSPACED

_HINTS = ("<", "```", "Runtime: agent=", "[message_id:")

_REASONING = "think|thinking|reasoning|thought"
_TAG = re.compile(
    r"<(?P<closes>/)?(?P<tag>"
    r"system[-_]reminder|ide_(?:opened_file|selection|diagnostics)|task-notification"  # Claude Code
    r"|local-command-(?:stdout|stderr|caveat)|user-prompt-submit-hook"
    r"|environment_context|hook_context"  # Codex, Gemini CLI
    r"|(?:[a-z\d]{1,20}+[-_]){0,2}(?:(?:super)?memory|mem[0u]?|memos)[-_](?:context|recall)"
    r"|(?:relevant|recalled|retrieved|injected|hindsight|mem0|cognee)[-_]memor(?:y|ies)"
    rf"|memories|{_REASONING})(?P<attributes>\s[^<>]{{0,500}}+)?>"
    r"|<<<(?:BEGIN|(?P<ends>END))_OPENCLAW_INTERNAL_CONTEXT>>>"
)
# Anyone may write <memories>. A plugin's says what it is, or wraps the block that we served.
_INJECTED = re.compile(
    r"<memories(?:\s[^<>]{0,500}?(?:memory|instructions|记忆)|[^<>]{0,500}+>\s*+<memory_context>)",
    re.IGNORECASE,
)
# A reply that was cut off while it reasoned, or whose opening tag was part of the prompt.
_HALF_REASONING = re.compile(
    r"\s*+<think>\n(?!.*</think>).*"
    r"|(?:(?!<think>|```).)*?(?:\n</think>(?=\s*\n)|[\w.!?。]</think>(?=\w|\n))",
    re.DOTALL,
)
# Of a script that has spaces, or of a sentence in any.
_END_OF_WORD = re.compile(rf"(?:(?![{UNSPACED}])\w|[.!?)。！？])\Z")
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
# OpenClaw's stamp has a weekday and a zone, which it names as American English does.
_STAMP = re.compile(
    r"\s*+\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?"
    r" (?:UTC|GMT(?:[+-][\d:]{1,5})?|(?:[ACEHMP]|AK|HA)[SD]T)\]\s*+"
)
_MACHINE_PROMPT = re.compile(
    r"\s*+(?:\[OpenClaw heartbeat poll\][ \t]*+(?:\r?\n|\Z)"
    r"|\[cron:(?=[\d-]*+[a-f])(?=[a-f-]*+\d)(?:[\da-f-]{36}\]|[\da-f-]{4,36}+ )"  # the job's id
    r"|Read HEARTBEAT\.md if it exists(?: \(workspace context\))?\.|Pre-compaction memory flush\."
    r"|A scheduled reminder has been triggered(?:\. The reminder|, but no event))"
)
_SILENCE = re.compile(r"[\s*`]*+(NO_REPLY|HEARTBEAT_OK)[\s*`.!]*+")

Span = tuple[int, int]


def strip_envelopes(text: str, role: str | None = None) -> str:
    """Remove injected blocks, host metadata and an assistant's reasoning. Other text stays."""
    text = _without_stamp(text)
    if any(hint in text for hint in _HINTS):
        for find in (partial(_tagged_blocks, role=role), _fenced_blocks, _host_lines):
            if spans := list(find(text)):
                text = _without_stamp(_cut(text, spans))
        if role == "assistant" and "think>" in text and (half := _HALF_REASONING.match(text)):
            text = text[half.end() :].lstrip()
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
            machine = False  # the next turn may be a picture, which has no text to end this one
        elif not machine:
            kept.append(index)
    return kept


def _without_stamp(text: str) -> str:
    stamp = _STAMP.match(text)
    return text[stamp.end() :] if stamp else text


def _cut(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        pieces.append(text[position:start])
        position = max(position, end)
    pieces.append(text[position:])
    return "\n\n".join(kept for piece in pieces if (kept := piece.strip()))


def _tagged_blocks(text: str, role: str | None) -> Iterator[Span]:
    """Find the blocks that nobody said. One inside a code fence is a quotation."""
    closers = dict(_tag_pairs(text, role))
    fences = [fence.start() for fence in _FENCE.finditer(text)] if closers else []
    position, quoted = 0, False
    for start in sorted([*closers, *fences]):
        if start < position:
            continue
        if start not in closers:
            quoted = not quoted and start != fences[-1]
        elif not quoted:
            position = closers[start]
            yield start, position


def _tag_pairs(text: str, role: str | None) -> Iterator[Span]:
    """Pairs of tags laid out as a block, or joined to the text with no space, as by a program.
    A tag that stands as a word in a sentence is someone talking about it."""
    opened: dict[str | None, list[tuple[int, bool]]] = {}
    block_end = 0
    for tag in _TAG.finditer(text):
        if role != "assistant" and tag["tag"] in _REASONING.split("|"):
            continue
        stack = opened.setdefault(tag["tag"], [])
        before = text[max(tag.start() - 8, block_end) : tag.start()]
        starts_line = before.rstrip(" \t")[-1:] in ("", "\n")
        if not (tag["closes"] or tag["ends"]):
            is_set_off = starts_line or bool(_END_OF_WORD.search(before))
            if (is_set_off and text[tag.end() : tag.end() + 1] != " ") or _ends_line(text, tag):
                stack.append((tag.start(), is_set_off))
        elif stack and (starts_line or stack[-1][1]):
            start, _ = stack.pop()
            is_block = starts_line or _ends_line(text, tag) or before[-1] != " "
            if is_block and (tag["tag"] != "memories" or _INJECTED.match(text, start)):
                block_end = tag.end()
                yield start, block_end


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


def memories_block(title: str, context: str) -> str:
    """The wrapper that MemCraft's plugin puts around a context."""
    return f'<memories title="{html.escape(title)}">\n{context}\n</memories>\n' if context else ""
