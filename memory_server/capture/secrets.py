"""Replace credentials with a marker. Hashes, ids, code and prose stay as they are."""

import re
from itertools import pairwise
from typing import Any

REDACTED = "[REDACTED]"

_VENDOR_KEY = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
      (?:evt|emk)_[A-Za-z0-9]{32}(?![A-Za-z0-9])          # Memdock, EverMe
    | (?:sk|xai|pplx)-(?=[\w-]{0,80}[A-Z0-9][A-Za-z0-9]{7})[\w-]{20,}+  # OpenAI, Anthropic, others
    | [sr]k_(?:live|test)_\w{16,}+ | whsec_\w{24,}+       # Stripe
    | gh[pousr]_[A-Za-z0-9]{30,}+ | github_pat_\w{22,}+ | glpat-[\w-]{20,}+
    | A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])                  # AWS
    | AIza[\w-]{35,}+ | ya29\.[\w-]{20,}+ | GOCSPX-[\w-]{20,}+  # Google
    | x(?:ox[abeprs]|app)-\d[\w-]{10,}+                   # Slack
    | (?:hf|gsk|npm|r8|dop_v1|shpat|lin_api|ntn)_[A-Za-z0-9]{30,}+
    | pypi-AgE[\w-]{30,}+ | SG\.[\w-]{20,}+\.[\w-]{20,}+
    | (?:bot)?\d{8,10}:AA[\w-]{30,}+                      # Telegram
    | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+                  # JSON Web Token
    )""",
    re.VERBOSE | re.ASCII,
)
_VENDOR_HINT = re.compile(r"[\w.:-]{16}", re.ASCII)
# A key cut short has no END line, so the body is known by its look.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[rn])*+"
    r"(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,100}+))++"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[rn]){0,200}+-----END [A-Z0-9 ]{0,40}+-----)?"
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}+:)([^\s/]{1,300})(?=@[\w\[])")
_WEBHOOK = re.compile(
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)([\w/-]{24,}+)"
)
_AUTHORIZATION = re.compile(
    r"(bearer[ \t]++|authorization[\"']?[:=][ \t]*+[\"']?(?:basic|token)[ \t]++)"
    r"([\w.~+/-]{8,}+=*+)",
    re.IGNORECASE | re.ASCII,
)

_CURL_USER = re.compile(
    r"(\s(?:-u ?|--user[ =])[\"']?(?!\d++:\d)[\w.@-]{1,200}+:)([^\s\"']{4,300}+)"
)
# Only a value with letters and a digit: most of what follows these words is prose.
_SPOKEN_PASSWORD = re.compile(
    r"(pass(?:word|phrase) (?:is|was)(?: now)?:? [\"'`]?|密码是)"
    r"((?=[!-~]{0,99}?\d)(?=[!-~]{0,99}?[a-z])(?!\d{1,3}\+?-[a-z])[!#-&(-_a-~]{6,100}(?<![.,;)]))",
    re.IGNORECASE | re.ASCII,
)

_NAME_ENDINGS = (
    r"(?P<password>pass(?:word|wd|phrase)|[_-](?:pass|pwd)|密码)"
    r"|(?P<token>token|secret|credentials?|amz-signature"
    r"|(?:api|access|secret|private|auth|signing|encryption|master|account)[_ -]?key)"
    r"|(?-i:(?<!PUBLIC)(?<!CACHE)_KEY)"
)
_NAME_HINTS = ("pass", "pwd", "密码", "token", "secret", "credential", "amz-", "key")
_SECRET_NAME = re.compile(rf"(?:{_NAME_ENDINGS})\Z", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_NAME_ENDINGS})(?:\\?[\"'`]\]?|\*\*)?(?:: ?str(?= ?=))?"
    r"(?P<sign>[ \t]{0,40}+(?::=|=>|[:=：])[ \t]{0,40}+)(?P<quote>\\?[\"'`])?",
    re.IGNORECASE,
)
_BARE_VALUE = re.compile(r"(?:(?![&;,]\w{1,40}=)[!#-&(-\[\]-_a-~]){1,200}+")
_BARE_REST = re.compile(r"[\w+/=.~-]*+", re.ASCII)
_QUOTED_VALUE = {
    quote: re.compile(rf"(?:(?!{re.escape(quote)})(?:\\.|[^\n])){{1,4096}}+(?={re.escape(quote)})")
    for quote in ('"', "'", "`", '\\"', "\\'", "\\`")
}
_PLACEHOLDER = re.compile(
    r"\[REDACTED|\$[{(]|\$[A-Za-z_]++\Z|\{|%[(s]|<.*>\Z|[*x.•]++\Z|.*\.\.\.\Z|your|~?\.{0,2}/\w++[/.]"
    r"|https?://|(?:true|false|none|null|undefined|string|required|optional|password|secret)\Z",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_][\w.]*+[(\[<]|[A-Za-z_]{1,24}+(?:\??\.[A-Za-z_]\w{0,23}+)++\Z|[=(\[]")
_WORDS = re.compile(r"[A-Za-z]++\d{0,3}+(?:[_.-][A-Za-z]*+\d{0,3}+)++")


def redact(text: str) -> str:
    lowered = text.lower()
    if "private key" in lowered:
        text = _PRIVATE_KEY.sub(REDACTED, text)
    if "://" in text:
        text = _URL_PASSWORD.sub(_hide_unless_placeholder, text)
        text = _WEBHOOK.sub(_hide_unless_placeholder, text)
    if "bearer" in lowered or "authorization" in lowered:
        text = _AUTHORIZATION.sub(_hide_if_random, text)
    if "curl" in lowered:
        text = _CURL_USER.sub(_hide_unless_placeholder, text)
    if "pass" in lowered or "密码" in text:
        text = _SPOKEN_PASSWORD.sub(_hide_unless_placeholder, text)
    if _VENDOR_HINT.search(text):
        text = _VENDOR_KEY.sub(REDACTED, text)
    if any(hint in lowered for hint in _NAME_HINTS):
        text = _redact_assignments(text)
    return text


def redact_json(value: Any, name: str = "") -> Any:
    """Redact every string of a JSON value. A field's name counts as the name assigned to."""
    if isinstance(value, dict):
        return {redact(str(key)): redact_json(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item, name) for item in value]
    if not isinstance(value, str):
        return value
    named = _SECRET_NAME.search(name[-40:])
    return REDACTED if named and _is_secret(named, value, literal=True) else redact(value)


def _hide_unless_placeholder(found: re.Match[str]) -> str:
    return found[0] if _PLACEHOLDER.match(found[2]) else found[1] + REDACTED


def _hide_if_random(found: re.Match[str]) -> str:
    in_header = found[1][0] in "aA"
    return _hide_unless_placeholder(found) if in_header or _looks_random(found[2]) else found[0]


def _redact_assignments(text: str) -> str:
    pieces, position = [], 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.start() >= position and (end := _end_of_secret(text, assignment)):
            pieces += [text[position : assignment.end()], REDACTED]
            position = end
    return "".join([*pieces, text[position:]])


def _end_of_secret(text: str, assignment: re.Match[str]) -> int | None:
    start, quote = assignment.end(), assignment["quote"]
    if quote and (quoted := _QUOTED_VALUE[quote].match(text, start)):
        return quoted.end() if _is_secret(assignment, quoted[0], literal=True) else None
    bare = _BARE_VALUE.match(text, start)
    if not bare or _CODE.match(value := bare[0].rstrip(",;.)}")):
        return None
    end = start + len(value)
    sign = assignment["sign"]
    env_line = sign == "=" and assignment["name"].isupper()
    yaml_line = sign == ": " and value.islower() and text[end : end + 1] in ("", "\r", "\n")
    literal = env_line or (yaml_line and bool(assignment["password"]) and value.isalpha())
    if not _is_secret(assignment, value, literal=literal):
        return None
    rest = _BARE_REST.match(text, bare.end()) if len(bare[0]) == 200 else None
    return rest.end() if rest else end


def _is_secret(name: re.Match[str], value: str, *, literal: bool) -> bool:
    """`literal` is true where the value cannot be a variable or a word of a sentence."""
    if len(value) < 4 or _PLACEHOLDER.match(value):
        return False
    if name["password"]:
        if " " in value:
            return "password" not in value.lower() and value[-1] not in ".!?:"
        return literal or (len(value) >= 6 and not value.replace("_", "").rstrip("!?*").isalpha())
    if " " in value or not value.isascii():
        return False
    if name["token"]:
        return _looks_random(value) or (literal and len(value) >= 12)
    return len(value) >= 20 and _looks_random(value)


def _looks_random(value: str) -> bool:
    if len(value) < 8 or (len(value) < 32 and _WORDS.fullmatch(value)):
        return False
    if any(map(str.isdigit, value)):
        return len(value) >= 16 or any(map(str.isalpha, value))
    case_changes = sum(a.islower() and b.isupper() for a, b in pairwise(value))
    return len(value) >= 32 or (len(value) >= 16 and case_changes * 5 >= len(value))
