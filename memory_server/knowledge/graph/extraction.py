"""Entities and relations by rules: capitalised names, and a known verb between two of them."""

import locale
import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import Stemmer

from memory_server.knowledge.graph.names import GENERIC, SHORT_CALENDAR, is_name, name_key
from memory_server.knowledge.graph.predicates import ADVERBS, RELATIONS, VERB
from memory_server.text.dates import WEEKDAYS
from memory_server.text.lexicon import PLEASANTRIES, STOP_WORDS, word_set
from memory_server.text.sentences import sentence_spans
from memory_server.text.terms import is_small_talk

MOST_ENTITIES = 40
READ_CHARS = 20_000

_OPENERS = word_set("""
hi hey hello dear thanks thank yes yeah yep wow oh ok okay sure sorry please well good great nice
cool awesome glad congrats bye happy maybe never always also ask tell call email ping meet met see
saw use try check add remove run deploy migrate fix send sent let remember note todo rule outcome
last next every today yesterday tomorrow tonight chose keep take took got went love like since
everything everyone nothing something someone life things one two three lots tons even go yo aww
woah whoa woohoo anytime really
""")
_NOT_FIRST = _OPENERS | STOP_WORDS
_NOUNS = word_set("""
art music dance nature family friends kids work school home health money time food coffee tea water
weather sleep sport sports yoga exercise travel books movies games dinner lunch breakfast traffic
rent stress change success progress practice balance support research design access speed price
cost budget sales revenue growth code tests logs data storage memory search feedback summer winter
spring autumn
""")
_WEEKDAYS = WEEKDAYS.split()
_SHORT_DAYS = {day[:3] for day in _WEEKDAYS}
_NOUN_ENDING = re.compile(r"\w{3}(?:ing|[st]ion|ment|ness|ity|ies|[ae]nce|ship|ism|ure|ogy)s?$")
_VERB_OR_ADVERB = re.compile(r"\w{5,}ed|\w{4,}ing|\w{3,}(?:al|nt|us|ul|te|ve|b|ed|st|ck|ki|ct)ly")
_UPPER, _LETTER = "A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-ЯЁ", "A-Za-z0-9À-ÖØ-öø-ſΆ-ώА-яЁё"
_JOINT = "(?:[.&-]|['’](?=[A-Z]))"
_WORD = rf"[{_UPPER}][{_LETTER}]{{0,40}}(?:{_JOINT}[{_LETTER}]{{1,40}}){{0,3}}[+#]{{0,2}}"
_NAME = re.compile(
    rf"(?<![{_LETTER}_/@.-])({_WORD}(?: (?:of (?:the )?|van |von |de )?(?!I\b){_WORD}){{0,5}})"
    r"( v?\d{1,2}(?:\.\d+){0,2}\b(?![,:%/-]\d))?"
)
_PRODUCT = re.compile(r"[a-z][A-Z]|[+#]$|\.js$|^(?:Python|Java|Postgres|Node|Ubuntu|Redis|Go)$")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n\])…])[^\w,]*$")
_CLAUSE_START = re.compile(r"[,;–—-] ?$")
_DATE_BEFORE = re.compile(
    r"(?:\b(?:in|on|until|since|last|next|this|every|mid)|\d\w{0,2})[ -]$", re.I
)
_DATE_AFTER = re.compile(r"[.,]? ?\d")
_CODE_BLOCK = re.compile(r"```.*?```", re.S)
# What a person or a product does, and then what anything at all does.
_ACTS = re.compile(
    rf"[\u4e00-\u9fff]| {ADVERBS}(?:{VERB}|said|says|asked|told|prefers|likes|loves|wants|pays"
    r"|ships|handles|stores|supports|signed|approved|called|left)\b"
)
_IS_SUBJECT = re.compile(
    rf"['’]s\b| {ADVERBS}(?:and [A-Z][a-z]+|is|was|has|had|will|can|should|must|does|did|needs"
    r"|runs|failed|works)(?:n['’]t)?\b"
)
_BETWEEN = re.compile(rf"[, ]*{ADVERBS}(?:{VERB}) ?(?:the )?")
_UNSURE = re.compile(
    r"\b(?:if|whether|maybe|suppose|unless|not|doubt|wish)\b|n['’]t|如果|可能", re.I
)
_ORGANIZATION = re.compile(
    r"^(?:Customer|Client) |(?:Inc|Corp|Ltd|LLC|GmbH|University|Bank|Labs|公司|大学|集团)$"
)
_CHINESE = re.compile(
    rf"(?:^|(?<=[，。；！\s]))(?P<subject>[\u4e00-\u9fff]{{2,8}}?)(?:现在|目前|已经)?"
    rf"(?:(?:{VERB})(?P<object>[\u4e00-\u9fff]{{2,10}}?|[A-Za-z][A-Za-z0-9]{{1,30}})了?"
    rf"|在(?P<employer>[\u4e00-\u9fff]{{2,10}}?)(?:工作|上班))(?=[，。；！\s]|$)"
)
_CHINESE_NON_NAME = re.compile("[我你他她它这那不没的了吗想要会是]|如果|可能|以前|曾经")
_LANGUAGES = {name for name in Stemmer.algorithms() if "porter" not in name} | {
    name.partition("-")[0]
    for name, code in locale.locale_alias.items()
    if re.fullmatch(r"[a-z]{4,}(-[st])?", name) and not code.startswith(("en_", "C"))
}
_NO_NAMES = _LANGUAGES | PLEASANTRIES | {f"{day}s" for day in _WEEKDAYS}
_NO_VOWEL = r"[A-Z][b-df-hj-np-tv-xz]{1,3}"
_SHORTENED = re.compile(rf"\b({_NO_VOWEL})\.(?= ([A-Z]\w*))")
_ENDS_CLAUSE = re.compile(r"\s*(?:[,.!?:;…–—]|$)")
_BEFORE_A_NAME = re.compile(r"[^,.!?:;…\n]*,? $")
_TITLE = re.compile("《([^《》]{2,40})》")


@dataclass(slots=True)
class Extracted:
    entities: dict[str, str | None] = field(default_factory=dict)  # name, and type if known
    relations: list[tuple[str, str, str]] = field(default_factory=list)
    greeted: set[str] = field(default_factory=set)  # only as in "Hey Mel!"
    set_off: set[str] = field(default_factory=set)  # only so, or as in "I agree, Mel."

    def relate(self, subject: str, relation: str, target: str) -> None:
        kinds = RELATIONS[relation][:2] if relation in RELATIONS else (None, None)
        for name, kind in zip((subject, target), kinds, strict=True):
            self.entities[name] = self.entities.get(name) or kind
        if name_key(subject) != name_key(target):
            self.relations.append((subject, relation, target))


def extract(text: str) -> Extracted:
    text, found = _CODE_BLOCK.sub("\n", text[:READ_CHARS]), Extracted()
    text = _SHORTENED.sub(_without_full_stop, text)
    spans: list[tuple[int, int, str]] = []
    for match in _NAME.finditer(text):
        if not (name := _name_in(match, text)):
            continue
        start, end = match.end(1) - len(name), match.end(1)
        product = bool(_PRODUCT.search(name))
        kind = "organization" if _ORGANIZATION.search(name) else "technology" if product else None
        found.entities.setdefault(name, kind)
        if match[2] and product:
            found.entities[name + match[2]] = kind
            found.relate(name + match[2], "version_of", name)
            name, end = name + match[2], match.end()
        spans.append((start, end, name))
        if len(found.entities) >= MOST_ENTITIES:
            break
    for (start, end, subject), (next_start, next_end, target) in pairwise(spans):
        if next_start - end > 50:
            continue
        between = text[end:next_start]
        if between == " (" and target == "".join(filter(str.isupper, subject)):
            found.relate(subject, "alias", target)
        elif (verb := _BETWEEN.fullmatch(between)) and _is_asserted(text, start, next_end):
            found.relate(subject, str(verb.lastgroup), target)
    ways = {(name, _way_of_naming(text, start, end)) for start, end, name in spans}
    found.set_off = {name for name, _ in ways if (name, "plain") not in ways}
    found.greeted = {name for name in found.set_off if (name, "set off") not in ways}
    if not text.isascii():
        _add_chinese(text, found)
    return found


@lru_cache(maxsize=1000)
def _is_shortened(word: str) -> bool:
    """Tell "Dr" and "St" from "Ng": the sentence splitter reads on after their full stop."""
    return bool(re.fullmatch(_NO_VOWEL, word)) and len(sentence_spans(f"A {word}. Xavier")) == 1


def _without_full_stop(match: re.Match[str]) -> str:
    """Join a title to the name after it, as in "Dr. Okafor"."""
    joins = _is_shortened(match[1]) and not _ORGANIZATION.search(match[1])
    return match[1] if joins and match[2].lower() not in _NOT_FIRST else match[0]


def _way_of_naming(text: str, start: int, end: int) -> str:
    """Tell whether a name is greeted, set off by a comma as one who is spoken to is, or plain."""
    lead = _BEFORE_A_NAME.search(text, max(start - 60, 0), start)
    if not (lead and lead[0].strip() and _ENDS_CLAUSE.match(text, end)):
        return "plain"
    last = lead[0].split()[-1].lower()
    if (last in PLEASANTRIES or last.endswith(",")) and is_small_talk(lead[0]):
        return "greeted"
    return "set off" if last.endswith(",") else "plain"


def _name_in(match: re.Match[str], text: str) -> str | None:
    """Find the name in a run of capitalised words. A capital that only starts a sentence or a date
    names nothing."""
    words, before = match[1].split(" "), text[max(match.start() - 8, 0) : match.start()]
    first, opens = words[0].lower(), _SENTENCE_START.search(before)
    alone = len(words) == 1 and words[0][1:].islower()
    if opens and (first in _NOT_FIRST or (not alone and _VERB_OR_ADVERB.fullmatch(first))):
        before += words.pop(0) + " "
    elif alone and not _is_a_name_alone(match, text, before):
        return None
    dated = _DATE_BEFORE.search(before) or _DATE_AFTER.match(text, match.end(1))
    if words and dated and (words[0].lower() in (SHORT_CALENDAR if alone else _WEEKDAYS)):
        del words[0]
    words = [word for word in words if not _is_a_short_day(word)]
    while words and (words[0].islower() or words[0] in ("I", "The")):
        del words[0]
    name = " ".join(words)
    common = name.istitle() and name.lower() in _NO_NAMES and not _PRODUCT.search(name)
    generic = common or all(
        (word.lower() in GENERIC and len(word) > 1) or _is_shortened(word)
        for word in re.split("[ -]", name)
    )
    return name if not generic and is_name(name) else None


def _is_a_short_day(word: str) -> bool:
    """Tell whether a word is such as "Fri" or "Mon-Fri". "Sun" alone is also a name."""
    days = word.lower().split("-")
    short = all(day in SHORT_CALENDAR and day[:3] in _SHORT_DAYS for day in days)
    return short and days != ["sun"]


def _is_a_name_alone(match: re.Match[str], text: str, before: str) -> bool:
    """Tell whether a first word is a name: "Redis is down", not "Family is everything"."""
    word = match[1].lower()
    if not _SENTENCE_START.search(before):
        return word == "go" or word not in _NOT_FIRST or not _CLAUSE_START.search(before)
    if word in _NOUNS or _VERB_OR_ADVERB.fullmatch(word):
        return False
    if _ACTS.match(text, match.end(1)):
        return True
    subject = match[2] or _IS_SUBJECT.match(text, match.end(1))
    return bool(subject) and not _NOUN_ENDING.search(word)


def _is_asserted(text: str, start: int, end: int) -> bool:
    around = [span for span in sentence_spans(text) if span[0] < end and span[1] > start]
    unsure = _UNSURE.search(text[max(around[0][0], start - 200) : start])
    asked = text[end : around[-1][1]].rstrip("!\"'”’)").endswith(("?", "？"))
    return not (unsure or asked or text.startswith(("'s", "’s"), end))


def _add_chinese(text: str, found: Extracted) -> None:
    for title in _TITLE.findall(text)[:MOST_ENTITIES]:
        found.entities.setdefault(title, None)
    for match in _CHINESE.finditer(text):
        subject, target = match["subject"], match["object"] or match["employer"]
        relation = next((name for name in RELATIONS if match[name]), "works_at")
        named = all(is_name(n) and not _CHINESE_NON_NAME.search(n) for n in (subject, target))
        if named and len(found.entities) < MOST_ENTITIES:
            found.relate(subject, relation, target)
