"""A writer's own sentences."""

import re

LONGEST = 300
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[DM][rs]\.)(?<!\bMrs\.)(?<!\bProf\.)\s+|(?<=[。！？])")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+")


def sentences(text: str) -> list[str]:
    """Those of ordinary length, outside code blocks and quoted lines."""
    prose = "\n".join(text.split("```")[::2])
    lines = (line.strip() for line in prose.splitlines() if not line.startswith(("    ", "\t")))
    parts = (_BREAK.split(_BULLET.sub("", line)) for line in lines if not line.startswith(">"))
    return [part.strip() for line in parts for part in line if 0 < len(part) <= LONGEST]
