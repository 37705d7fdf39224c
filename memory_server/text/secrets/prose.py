"""Find the secrets that a sentence tells near a cue: "my password for the bank is …"."""

import re
from collections.abc import Iterator

from memory_server.text.secrets.assignments import is_assigned_secret
from memory_server.text.secrets.cues import ABOUT_IT, DESCRIBES
from memory_server.text.secrets.shapes import Shape, looks_random, shape_of
from memory_server.text.secrets.values import VALUE, Token, is_key, is_passphrase, token_of

_IS = re.compile(r"(?:is|was|are|be|its|'s|(?:it|that|one)['’]s|now|to|as|=|:|-|–|—|->|=>|→)\Z")
_IS_ABROAD = re.compile(
    r"(?:ist|lautet|war|auf|es|era|sería|é|è|est|c['’]est|était|är|er|je|jest|to|este|là|adalah"
    r"|itu|hai|это|теперь|на|είναι|هي|هو|היא|है|.*[是为為成はが는은：คือ])\Z"
)
_SKIPPED = re.compile(r"(?:is|was|[:=]|my|our|your|the|an?|this|new|old)\Z")  # to reach a label
_FILLER = {"just", "still", "actually", "literally", "currently", "simply", "probably", "now"}
_OWNER = {"for", "of", "on", "at", "in", "to", "from", "i", "we", "here", "there"}
_LABEL = re.compile(
    r"(?:for|of|on|at|in|from|via|by|für|pour|para|для|user(?:name)?|usuario|benutzer|login|логин"
    r"|account|ssid|network|host|server|ticket|error|version|model|branch|named|called|\w*id|commit"
    r"|sha\d*|hash|checksum|fingerprint|request|trace|order|ssh-\w+)\Z"
)
_REFERENCE = re.compile(r"[=+]|/.*/|\A[a-z\d_.-]++[#@](?:v?\d|[a-z])|\A@")  # issue#12, pi@home
_DESCRIBES_ABROAD = re.compile(r"(?:[io]re|(?:ri|[ai]d|t|iv|s|ic|bil)[aeo]|en|ig|ch|[dt]|al)\Z")
_NOUN = re.compile(r"(?:[eo]r|[tcg]y|s|nce)\Z")
_HUMPS = re.compile(r"[A-Za-z][a-z]++(?:[-_]?[A-Z][a-z]++){2,}+\W?\Z|.*[A-Z].*-[A-Z].*!")
_ANY_VALUE = re.compile(r"[!-~]{4}|\d")
_ENDING = re.compile(r"[a-zà-ɏа-яё]{0,4}\b")
_GOES_ON = re.compile(r"[._-]{0,4}\w|[(\[@>]|:[<$]", re.ASCII)


def told_secrets(text: str, cue: re.Match[str], kind: str, start: int, end: int) -> Iterator[Token]:
    """The values in the prose after a cue, and in its sentence before it."""
    name = cue.string[max(cue.start() - 12, 0) : cue.end() + 6]
    ending = _ENDING.match(cue.string, cue.end())
    position = ending.end() if ending else cue.end()
    if ABOUT_IT.match(text, cue.end()) and text[cue.end()] != "s" and kind != "password":
        return
    if _GOES_ON.match(text, position) and cue[0][0] < "\u0e00":
        return  # part of a longer name, or of the secret itself
    if not _ANY_VALUE.search(text, start, end + 4):
        return
    before = [token_of(text, found) for found in VALUE.finditer(text, start, cue.start())]
    for at, token in enumerate(before):
        cut = token.span[1] == cue.start() or text[token.span[0] - 1 : token.span[0]].isalnum()
        if token.text.isalpha() or cut or re.search(r"\n|[.?] ", text[token.span[1] : cue.start()]):
            continue
        words = [earlier.text.lower() for earlier in before[:at]]
        linked = kind == "password" and any(t.text in ("is", "as") for t in before[at + 1 : at + 2])
        if shape_of(token.text) == Shape.WORD and not linked:
            continue
        if _is_told(token, cue, kind, name, words, Shape.MIXED if linked else Shape.CHOSEN):
            yield token
    words, same_clause = [], True
    while (found := VALUE.search(text, position, end + 400)) and found.start() < end:
        same_clause &= "\n" not in text[position : found.start()] or words[-1:] in ([], [":"])
        token, position = token_of(text, found), found.end()
        if _is_told(token, cue, kind, name, words, _least_shape(cue, words, same_clause)):
            yield token
        if token.text.lower() not in _FILLER or not words:
            words += [token.text.lower(), *([":"] if found[0][1:].endswith(":") else [])]
        same_clause &= not token.ends_clause or found[0].endswith((":", ")")) or token.quoted


def _least_shape(cue: re.Match[str], words: list[str], same_clause: bool) -> Shape:
    """What a value must look like to be a password after these words."""
    if not words:
        return Shape.MIXED
    *between, last = words
    if last in ("it's", "it’s", "its") or (last == "on" and cue[0] == "salasan"):
        return Shape.MIXED
    if _IS.match(last) and not same_clause:
        return Shape.MIXED if between[-1:] in (["it"], ["one"], ["new"]) else Shape.CHOSEN
    if len(between) > 9 or (last in "=:" and len(between) > 5):
        return Shape.CHOSEN
    if _IS.match(last) and (between in ([], ["is"], ["was"], ["to"]) or between[0] in _OWNER):
        set_to = re.search("chang|set|updat", cue.string[max(cue.start() - 40, 0) : cue.start()])
        return Shape.WORD if last not in ("to", "as", "-", "–", "—") or set_to else Shape.MIXED
    if same_clause and (_IS_ABROAD.match(last) or last == ":"):
        return Shape.SERIAL
    return Shape.MIXED if last in ("try", "use") and not between else Shape.CHOSEN


def _is_told(
    token: Token, cue: re.Match[str], kind: str, name: str, words: list[str], least: Shape
) -> bool:
    """Whether a token is the secret, given the words before it and the shape that they ask for."""
    value = token.text
    if len(value) < 4 or (value.isalpha() and least > Shape.MIXED and len(value) < 16):
        return False
    label = words[-2:-1] if words and _SKIPPED.match(words[-1]) else words[-1:]
    labelled = least >= Shape.CHOSEN and any(map(_LABEL.match, label))
    if kind == "key":
        is_hash = least >= Shape.CHOSEN and re.fullmatch(
            r"(?:0x)?[\da-fA-F]{40}|[\da-f]{64}", value
        )
        if least < Shape.CHOSEN and re.search(r"(?:api|access|secret).?key|token\b|secret\b", name):
            drawn = re.search(r"\d[A-Za-z]++\d|[A-Z]{16}", value)
            if drawn and value.isalnum() and len(value) >= 10 and not value.startswith("0x"):
                return True
        return not (labelled or is_hash) and is_key(value, name if least < Shape.CHOSEN else "")
    if " " in value:
        literal = kind == "password" and least == Shape.WORD
        return literal and is_assigned_secret(cue, kind, value, literal=True)
    shape = shape_of(value)
    if kind == "login":
        return _is_login_password(token, shape, cue[0], words, least)
    if labelled:
        return shape == Shape.ORNATE
    if shape == Shape.WORD:
        return _is_word_password(token, name, words, least)
    if value.isdigit():
        return (least == Shape.WORD and token.ends_clause) or (
            least <= Shape.MIXED and len(value) >= 6
        )
    return shape >= least and len(value) >= 5


def _is_login_password(
    token: Token, shape: Shape, cue: str, words: list[str], least: Shape
) -> bool:
    """Tell whether a password follows a cue that may mean something else, as in "ski pass"."""
    value = token.text
    if len(value) < 7 or shape < Shape.MIXED or (cue == "username" and len(words) < 2):
        return False
    if shape == Shape.ORNATE:
        return any(map(str.isdigit, value)) and not _REFERENCE.search(value)
    if cue in ("pass", "clave", "secret", "creds") and least < Shape.CHOSEN:
        return bool(words) or shape == Shape.CHOSEN or (token.ends_clause and value.isalnum())
    if cue == "login" and not words and looks_random(value):
        return True
    if least < Shape.CHOSEN and (
        pair := re.fullmatch(r"[a-z][\w.@]++[:/](?=[^\W\d])(.{6,})", value)
    ):
        return cue.startswith(("log", "cred", "zugang")) and shape_of(pair[1]) >= Shape.MIXED
    if words[-1:] == ["/"] and (len(words) > 1 or cue in ("admin", "root")):  # name / password
        return token.ends_clause or shape == Shape.CHOSEN
    paired = words[-1:] == ["and"] and words[-3:-2] in (["with"], ["as"], ["is"], ["are"])
    paired |= bool(words) and "@" in words[-1] and cue.startswith(("log", "cred"))
    return paired and shape == Shape.CHOSEN and not looks_random(value)


def _is_word_password(token: Token, name: str, words: list[str], least: Shape) -> bool:
    """Tell whether letters alone are a password: "is purplegiraffe", but not "is mandatory"."""
    value = token.text
    if least >= Shape.CHOSEN or not value.isascii():
        return False
    if (is_passphrase(value) and (words or "_" not in value)) or (words and _HUMPS.match(value)):
        return True
    if DESCRIBES.search(value.lower()) or not (value.isalpha() or token.quoted):
        return False
    if token.quoted:
        return least == Shape.WORD or not words
    if not words:
        brief = re.search(r"(?:new|temp|wi-?fi) pass|\bpwd?\b", name)
        return bool(brief) and token.ends_clause and len(value) > 8 and not _NOUN.search(value)
    if least == Shape.WORD and re.search("pas+ ?[wpc]|pw|psk|key", name):  # English
        named = len(value) >= 8 or (value.istitle() and len(value) > 4)
        return len(value) >= 10 or (named and token.ends_clause)
    if words[-1][-1:] > "\u036f":  # a Latin word in another script
        return len(value) >= 8 and token.ends_clause
    linked = words[-1] in ("is", "ist", "lautet", "es", "est", "c'est", "é", "è")
    return linked and token.ends_clause and len(value) > 10 and not _DESCRIBES_ABROAD.search(value)
