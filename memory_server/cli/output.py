"""Showing results as text."""

import json
import re
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def one_line(text: str, width: int | None = None) -> str:
    """Stored text without the control characters that a terminal would obey."""
    line = " ".join(_CONTROL.sub(" ", text).split())
    return line if width is None or len(line) <= width else line[: width - 1].rstrip() + "…"


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))
