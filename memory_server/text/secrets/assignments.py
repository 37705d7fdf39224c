"""Find the secrets that are assigned to a cue, in code, settings and JSON."""

import re

from memory_server.text.secrets.cues import ABOUT_IT, DESCRIBES, KINDS, is_cue
from memory_server.text.secrets.shapes import PLACEHOLDER, Shape, shape_of
from memory_server.text.secrets.values import VALUE, Token, is_key, is_passphrase, token_of

_ASSIGNS = re.compile(
    r"""(?P<tail>\w{0,24}+)(?:
      (?:\\?["'`]\]?|\*\*)?(?::[ ]?str(?=[ ]?=))?
      (?P<sign>[ \t]{0,40}+(?::=|=>|[:=：](?![:=])))(?:\*\*|_(?=[ ]))?[ \t]{0,40}+
    | (?P<markup>>(?=[^<\s]{1,200}+</) | ["'],[ ]?(?=["'][^"'\n]{1,200}+["']\))
      | ["']?\s{1,40}+value[:=][ ]? | \((?=["']) | [ ](?=[^\s-]) )
    )""",
    re.VERBOSE,
)
_NO_LITERAL = re.compile(r"[\d/.:-]++|[\w.]++[(\[].*|\W.*|\w++(?:\.[A-Za-z_]++)++|\D*+\Z(?<=\W)")
_ABOUT_FLAG = re.compile(r"(?:[a-z]{1,5}|option|argument|parameter|switch|instead)s?\W?\Z")
_IN_CALL = re.compile(r"\)|,(?!\w)")
_BEFORE_PASS = re.compile(r"(?:_|db|smtp|store|key|ssh)\Z|user(?:name)?\W{0,2}[:=]")
_SECRET_FIELD = re.compile(
    r"(?i:token|secret|credential|_pass|(?:api|access|private|auth|signing|encryption|master"
    r"|account)[_ -]?key)|_KEY"
)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a JSON field holds a secret. Plain `key` and `session_id` hold references."""
    name = name[-40:]
    lowered = name.replace("İ", "i").lower()
    return any(
        cue.end() == len(name)
        and is_cue(name, cue)
        and is_assigned_secret(cue, kind, value, literal=True)
        for kind in (KINDS if _SECRET_FIELD.search(name) else ["password"])
        for cue in KINDS[kind].finditer(lowered)
    )


def assigned_secrets(text: str, cue: re.Match[str], kind: str) -> list[Token] | None:
    """The value in `password=…`, `--token …` or `<secret>…`. None where the text is prose."""
    tie = _ASSIGNS.match(text, cue.end())
    if not tie or not (found := VALUE.match(text, tie.end())):
        return None
    lead = text[max(cue.start() - 24, 0) : cue.start()]
    is_flag = bool(re.search(r"(?<!\S)--?(?:\w+-){0,2}[a-z]{0,5}\Z", lead))
    is_setting = text[cue.end() - 1].isupper() and lead.endswith("_") and found["quoted"]
    if tie["markup"] == " " and (not (is_flag or is_setting) or _ABOUT_FLAG.match(found[0])):
        return None
    if tie["tail"] and kind == "login":
        return None
    if ABOUT_IT.match(tie["tail"]):
        return [] if tie["tail"] != "s" else None
    token, sign = token_of(text, found), tie["sign"] or ""
    in_config = sign == "=" and (text[cue.end() - 1].isupper() or lead.endswith((";", ".", "-")))
    in_config |= (
        sign == "=" and _is_word(token.text, sign) and not _IN_CALL.match(text, token.span[1])
    )
    last = text[found.end() : found.end() + 1] in ("", "\r", "\n") and token.text == found[0]
    alone = last and kind == "password" and not DESCRIBES.search(token.text)
    literal = token.quoted or in_config or not sign or (alone and _is_word(token.text, sign))
    literal &= not tie["tail"] and tie["markup"] != "("
    if is_assigned_secret(cue, kind, token.text, literal=literal):
        return [token]
    return [] if "=" in sign else None


def _is_word(value: str, sign: str) -> bool:
    """Tell a word from a variable, in a line such as `password: swordfish`."""
    return value.isalpha() and len(value) >= 5 and sign != " =" and "pass" not in value.lower()


def is_assigned_secret(cue: re.Match[str], kind: str, value: str, *, literal: bool) -> bool:
    """Tell whether a value assigned to a cue is a secret. `literal` is true where it cannot be a
    variable or a word of a sentence."""
    if PLACEHOLDER.match(value) or len(value) < 4:
        return False
    lead = cue.string[max(cue.start() - 12, 0) : cue.start()]
    if kind == "password" or (
        cue[0] == "pass" and _BEFORE_PASS.search(cue.string, max(cue.start() - 60, 0), cue.start())
    ):
        if " " in value:
            return not KINDS["password"].search(value.lower()) and value[-1] not in ".!?:"
        shape = shape_of(value)
        if literal and not shape:
            return not _NO_LITERAL.fullmatch(value)
        return (
            shape > Shape.WORD
            or literal
            or (shape == Shape.WORD and "_" not in value and is_passphrase(value))
        )
    if " " in value or not value.isascii():
        return False
    shape = shape_of(value)
    if kind == "login":
        names_it = cue[0] in ("pass", "clave", "secret", "creds", "unlock")
        return shape >= (Shape.MIXED if names_it and len(value) >= 6 else Shape.ORNATE)
    if cue[0] in ("token", "secret") or re.search(r"(?:api|secret|access|master)[ _-]?\Z", lead):
        if (
            literal
            and len(value) >= (10 if "secret" in lead + cue[0] else 12)
            and shape
            and not (value.isdigit() or value.isupper())
        ):
            return True
        if shape >= Shape.MIXED and len(value) >= 8 and not re.search("[-_.:/]", value):
            return True
    return is_key(value, lead + cue[0])
