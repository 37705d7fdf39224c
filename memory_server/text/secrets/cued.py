"""Find the values that a cue marks as secret, whether assigned to it or told in prose.

The tighter a value is tied to its cue, the less it has to look like a secret."""

import re
from collections.abc import Iterator

from memory_server.text.secrets.assignments import assigned_secrets
from memory_server.text.secrets.cues import KINDS, is_cue
from memory_server.text.secrets.prose import told_secrets
from memory_server.text.secrets.values import Span

_NAME_AND_SIGN = re.compile(r"(?:[^\W\d]|[.-])++(?::=|=>|[:=])")
_REST = re.compile(r"[\w+/=.~-]*+", re.ASCII)
_AFTER, _BEFORE = 110, 60  # characters around a cue


def cued_secrets(text: str) -> Iterator[Span]:
    """Find the secrets that a cue announces. A cue reads a nearby `password=…` as one word; that
    name stays if its value goes anyway."""
    spans = set(_cued_values(text))
    for start, end in spans:
        name = _NAME_AND_SIGN.match(text, start, end)
        if not (name and (name.end(), end) in spans):
            yield start, end


def _cued_values(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()
    for kind, pattern in KINDS.items():
        cues = [cue for cue in pattern.finditer(lowered) if is_cue(text, cue)]
        done = 0
        for at, cue in enumerate(cues):
            if cue.start() < done:
                continue
            start = max(cue.start() - _BEFORE, cues[at - 1].end() if at else 0)
            end = min(
                cue.end() + _AFTER, cues[at + 1].end() if cues[at + 1 : at + 2] else len(text)
            )
            assigned = assigned_secrets(text, cue, kind)
            tokens = told_secrets(text, cue, kind, start, end) if assigned is None else assigned
            for token in tokens:
                rest = _REST.match(text, token.span[1]) if len(token.text) > 290 else None
                done = max(done, stop := rest.end() if rest else token.span[1])
                yield token.span[0], stop
