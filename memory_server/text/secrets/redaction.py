"""Replace credentials with a marker. Hashes, ids, code and prose stay as they are."""

import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import nlargest
from itertools import chain
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

from memory_server.text.secrets.assignments import is_secret_field
from memory_server.text.secrets.cued import cued_secrets
from memory_server.text.secrets.places import in_places, in_tables
from memory_server.text.secrets.shapes import Shape, looks_random, shape_of
from memory_server.text.secrets.values import Span, values_in

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

REDACTED = "[REDACTED]"
MOST_KNOWN, _LONGEST_KNOWN = 50, 500  # secrets whose repeats are looked for, and characters

# The commonest keys, also when cut short or mistyped, which the rule set's checksums would pass.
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
    | [MNO][\w-]{23,27}+\.[\w-]{6}\.[\w-]{27,}+            # Discord
    | hv[sb]\.[\w-]{24,}+ | dckr_pat_[\w-]{20,}+          # Vault, Docker
    | ATATT3[\w=-]{40,}+ | [0-9a-f]{32}-us\d\d?           # Atlassian, Mailchimp
    | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+                  # JSON Web Token
    )""",
    re.VERBOSE | re.ASCII,
)
# A key cut short has no END line, so the body is known by its look.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[rn])*+"
    r"(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,100}+))++"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[rn]){0,200}+-----END [A-Z0-9 ]{0,40}+-----)?"
)
_LONG_TOKEN = re.compile(r"[\w.:+/=~-]{20,}+", re.ASCII)
_HASH_OR_ID = re.compile(r"(?:\w{1,8}:)?[\da-fA-F-]++\.?\Z")
# A prefix that says "key", or any other before more random characters than ids have.
_NAMED_KEY = re.compile(
    r"(?<![\w/.=-])(?:(?:[a-z]{1,12}+[_-])?(?:[sar]k|pat|secret|token|[a-z]{0,4}(?:api|key)[a-z]{0,3})"
    r"|(?!pk|pub|cs_|sha\d)(?:[a-z]{2,8}+[_-])?[a-z]{2,8}+(?=[_-]\w{32})(?=\w{0,20}?.\w{0,20}?[A-Z]))"
    r"[_-]([\w-]{20,}+)(?![.]\w)",
    re.ASCII,
)
_PUBLIC = re.compile(r"-(?:id|url|host|public-key|pub-key)\b")  # rules that find no secret
_ODD_WORD = re.compile(r"(?<!\S)(?=\S{0,60}?(?:\d|[!#$%^&?@]\w))\S{6,500}+")
_PASSES, _MOST_TRIED = 4, 6
_loading = threading.Lock()  # or writers that arrive together would each compile the rules
# Blanked for the rule set, which wants a space after a key, and counts in bytes.
_PUNCTUATION = re.compile(r"[^\x00-\x7f]|[,.)!?*](?![\w+/=-])")


def redact(text: str, known: list[str] | None = None) -> str:
    """Replace each secret with a marker, also where it stands again without a cue. Those that are
    found are added to `known`, which are replaced too.

    This repeats until nothing changes, so that a stored text and its resend come out the same."""
    known = [] if known is None else known
    for _ in range(_PASSES):
        before = text
        for find in (_private_keys, _by_syntax, _vendor_keys, cued_secrets, _known_formats):
            if spans := sorted(find(text)):
                known += filter(_is_distinct, (text[start:end] for start, end in spans))
                text = _hide(text, spans)
        if known:
            text = _hide(text, _repeats(text, known[-MOST_KNOWN:]))
        if text == before:
            break
    return text


def other_redactions(text: str) -> list[str]:
    """List what a text came out as, if its oddest words were known to be secrets then."""
    words = {value for word in set(_ODD_WORD.findall(text)) for value in values_in(word)}
    oddest = nlargest(_MOST_TRIED, filter(_is_distinct, words), key=lambda w: (shape_of(w), w))
    guesses = [*([word] for word in oddest), *(oddest[:n] for n in (2, 3) if n <= len(oddest))]
    return [_hide(text, _repeats(text, guess)) for guess in guesses]


def _private_keys(text: str) -> Iterator[Span]:
    return (key.span() for key in (_PRIVATE_KEY.finditer(text) if "PRIVATE KEY" in text else ()))


def _by_syntax(text: str) -> Iterator[Span]:
    return chain(in_places(text), in_tables(text))


def _vendor_keys(text: str) -> Iterator[Span]:
    return (key.span() for key in (_VENDOR_KEY.finditer(text) if _LONG_TOKEN.search(text) else ()))


def _is_distinct(secret: str) -> bool:
    """Tell whether it means nothing else, as the password "postgres" or "8080" would."""
    odd = len(secret) >= 6 and shape_of(secret) > Shape.WORD
    return len(secret) <= _LONGEST_KNOWN and (odd or looks_random(secret))


def _repeats(text: str, known: Iterable[str]) -> Iterator[Span]:
    for secret in (each for each in set(known) if each in text):
        whole = rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
        yield from (found.span() for found in re.finditer(whole, text))


def redact_json(value: Any, name: str = "") -> Any:
    """Redact every string of a JSON value. A field's name counts as the name assigned to."""
    if isinstance(value, dict):
        return {redact(str(key)): redact_json(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item, name) for item in value]
    if not isinstance(value, str):
        return value
    return REDACTED if is_secret_field(name, value) else redact(value)


def _hide(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _known_formats(text: str) -> Iterator[Span]:
    """Keys in the formats of Kingfisher's rules, which load when a text first may hold one."""
    tokens = [token for token in _LONG_TOKEN.findall(text) if not _HASH_OR_ID.match(token)]
    if not any(map(looks_random, tokens)):
        return
    yield from (key.span() for key in _NAMED_KEY.finditer(text) if looks_random(key[1]))
    with _loading:
        scanner = _scanner()
    for finding in scanner.scan(_PUNCTUATION.sub(" ", text)):
        key, place = finding.secret, finding.location
        start = text.find(key, place["start_offset"], place["end_offset"])
        if (
            start >= 0
            and finding.visible
            and looks_random(key)
            and not _PUBLIC.search(finding.rule_id)
        ):
            yield start, start + len(key)


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    rules = Rules(confidence="high", cache_dir=user_cache_path("memdock", False) / "secret-rules")
    return Scanner(rules, base64=False)
