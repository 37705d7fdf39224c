"""Judge by its characters alone how much a value looks like a password or a key."""

import re
from enum import IntEnum
from itertools import pairwise


class Shape(IntEnum):
    NONE = 0  # a placeholder, code, a path, a date or a quantity
    WORD = 1  # swordfish, api_key
    SERIAL = 2  # 482913, LH1234
    MIXED = 3  # hunter2, but also web01 and db-creds-v2
    CHOSEN = 4  # Rufus2014, b1ue-Sky: few other things look like this
    ORNATE = 5  # Harbour$Light8: nothing else does


PLACEHOLDER = re.compile(
    r".*REDACTED|\$[{(]|\$[A-Za-z_:]++\Z|(?-i:\$[A-Z_][A-Z_\d]++\Z)|\{|%[(s]|%\w++%\Z|<.*>\Z"
    r"|.*(?:\.\.\.|…|x{5}|\*{3})\Z|[*x.•#_-]++\Z|your\D*+\Z|.*[_-]here\Z|~?\.{0,2}/[\w.-]++/"
    r"|[a-z]{2,12}://|(?:true|false|none|null|undefined|string|required|optional|password|secret"
    r"|hidden|unknown|empty|example|placeholder|todo|change_?me)\Z",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"[A-Za-z_][\w.:]*+(?:[(\[<](?:[\w.,=$]*+[)\]>]*+|.*[(\[].*)\Z|->)"
    r"|[a-z_][A-Za-z_]{0,23}+(?:\??\.[A-Za-z_]\w{0,23}+)++(?<!\d)!?\Z|[=(\[<>./]|--?[a-z]"
    r"|[\w-]++=[\w.-]{1,15}+\Z|[a-z_-]++=\Z|.*(?:://|\(\?|\.\*|\{\d++,|\w-\w\]|\]\(|\*\*|><|>\Z)|!\[|[a-z_]{3,}+\("
)
_FORMAT = re.compile(
    r"""(?:
      v?\d{1,4}(?:[-/.:,]\d{1,4})++(?:T[\d:.+-]++Z?)?           # date, time, version, address
    | \d{1,2}-?(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+-?\d{0,4}
    | [~<>$#£€]?\d{1,4}+(?:[.,:-]\d{1,3}+){0,2}+[+%]?                # amount
      (?:[a-z]{0,3}|(?:char|digit|letter|word|bit|byte|time|min|hour|day|week|month|year)[a-z]*+)
      (?:[-/][a-z]++)*+
    | [\w.+-]++@[\w-]++(?:\.[a-z-]{2,}+)++                       # e-mail address
    | [\w./\\:~-]+\.(?-i:[a-z]{2,4})(?:[:/][\w./-]*+)?          # file, host
    | 0x[\da-f]{2,8} | [a-z]:\\.* | [\w.-]++(?:/[\w.-]{1,16}+){2,}+
    | (?:[a-z]++-)?(?:(?:sha|md|aes|rsa|argon|pbkdf|base|wpa|utf|oauth|auth|fido|ed|hs|rs|tls|iso
      |rfc|cve|pkcs|x|ipv|ntlmv|ora|office|windows|float|u?int|python|ios|macos|android|iphone)
      -?\d{1,5}[a-z]{0,2}|1password|[2m]fa)(?:[-/_.][a-z\d]++)*+
    )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_WORDS = re.compile(r"[!@#$*]?[^\W\d]++(?:[-'’/.—–][^\W\d]++)*+[!?*]*+\Z")
_SERIAL = re.compile(r"[A-Z\d#]++(?:[-_][A-Z\d]++)*+\Z")
_ORNAMENT = re.compile(r"[!#$%^&*?+~@]")
_NAME = re.compile(r"[A-Za-z]++\Z|[a-z\d]++(?:[-_.:/@=][a-z\d]++)++\Z")
_KEY = re.compile(r"[\w+/=.~:|%!@#$^&*()-]{16,}+\Z", re.ASCII)
_RUN = re.compile(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])|\d++")


def shape_of(value: str) -> Shape:
    if len(value) < 4 or PLACEHOLDER.match(value) or not any(map(str.isalnum, value)):
        return Shape.NONE
    if value.isdigit():
        return Shape.SERIAL
    if _CODE.match(value) or _FORMAT.match(value):
        return Shape.NONE
    if _WORDS.match(value):
        return Shape.CHOSEN if looks_random(value) else Shape.WORD
    if _SERIAL.match(value):
        return Shape.SERIAL
    has_digit = any(map(str.isdigit, value))
    if len(value) < 8 or _NAME.match(value):
        return Shape.CHOSEN if looks_random(value) else Shape.MIXED
    if _ORNAMENT.search(value) and (has_digit or not value.islower()):
        return Shape.ORNATE
    return Shape.CHOSEN if has_digit else Shape.MIXED


def looks_random(value: str) -> bool:
    """Whether a machine drew it: it is long, and keeps changing between digits and cases."""
    if not _KEY.match(value) or PLACEHOLDER.match(value):
        return False
    pieces = [_RUN.findall(piece) for piece in re.split(r"[\W_]", value[:200])]
    changes = sum(1 for runs in pieces for _ in pairwise(runs))
    in_words = sum(len(run) for runs in pieces for run in runs if _is_word(run))
    size = min(len(value), 200)
    return changes >= max(4, size / 8) and in_words < 0.6 * size


def _is_word(run: str) -> bool:
    vowels = sum(letter in "aeiouy" for letter in run.lower())
    return len(run) >= 4 and vowels * 4 >= len(run)
