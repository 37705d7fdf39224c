"""Reads the examples, which are model-written and model-labelled.

A line is `label | language | fact | later message`. The label is `forget` if the message asks to
forget the fact, and else `keep`. Braces mark what a request says anew, which must stay."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FITTED, HELD_OUT = (Path(__file__).with_name(name) for name in ("examples", "held_out"))


class Example(NamedTuple):
    asks: bool
    language: str
    fact: str
    text: str
    news: list[tuple[int, int]]


def read_examples(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("*.txt")):
        for line in path.read_text("utf-8").splitlines():
            label, language, fact, marked = line.split(" | ")
            braces = enumerate(re.finditer("{.*?}", marked))
            news = [(span.start() - 2 * n, span.end() - 2 * n - 2) for n, span in braces]
            yield Example(label == "forget", language, fact, re.sub("[{}]", "", marked), news)
