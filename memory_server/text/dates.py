"""Finds the days that a text speaks of, on its speaker's clock."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, partial
from typing import NamedTuple

from memory_server.text import date_words
from memory_server.text.terms import split_words

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # in the north
NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
COUNTS = {word: n for n, word in enumerate(NUMBERS.split(), 1)} | {"a": 1, "an": 1}
VAGUE = {"few": 3, "several": 4, "couple": 2, "couple of": 2, "几": 3}
DIGITS = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2}
DAYS = {"today": 0, "tonight": 0, "this morning": 0, "this afternoon": 0, "this evening": 0}
DAYS |= {"day before yesterday": -2, "yesterday": -1, "last night": -1}
DAYS |= {"day after tomorrow": 2, "tomorrow": 1}
DAYS |= {"今天": 0, "今晚": 0, "昨天": -1, "昨晚": -1, "明天": 1, "明晚": 1}
DAYS |= {"大前天": -3, "前天": -2, "大后天": 3, "后天": 2}
STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1}
STEPS |= {"上上": -2, "上": -1, "去": -1, "前": -2, "这": 0, "本": 0, "今": 0, "下": 1, "明": 1}
UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "周末": "weekend"}
UNITS |= {"月": "month", "年": "year"}
HOLIDAYS = {"christmas eve": (12, 24), "christmas": (12, 25), "halloween": (10, 31)}
HOLIDAYS |= {"new year's eve": (12, 31), "new year's day": (1, 1), "valentine's day": (2, 14)}
OPEN_END = 3652  # days that "before March" reaches back


class Period(NamedTuple):
    """Days as ordinals, both included."""

    first: int
    last: int
    yearless: bool = False  # as in "in June": the year is a guess


Resolver = Callable[..., Period | list[Period]]
Rule = tuple[re.Pattern[str], Resolver]


def periods(text: str, today: date) -> list[Period]:
    """Find the periods that a text names, in order. An ambiguous date gives each reading."""
    text = text.lower().replace("’", "'")
    found: dict[int, list[Period]] = {}
    taken: set[int] = set()
    for pattern, resolve in _rules_for(text):
        for match in pattern.finditer(text):
            if taken.isdisjoint(range(*match.span())):
                taken.update(range(*match.span()))
                with suppress(ValueError, OverflowError):  # such as 30 February
                    meant = resolve(today, **match.groupdict())
                    found[match.start()] = meant if isinstance(meant, list) else [meant]
    return [period for start in sorted(found) for period in found[start]]


def without_dates(text: str, *, only_relative: bool = False) -> str:
    """Lower-case a text and blank its dates, or only the relative ones: "tomorrow" meant another
    day when it was said."""
    text = text.lower().replace("’", "'")
    for pattern, resolve in _rules_for(text):
        if not only_relative or getattr(resolve, "func", resolve) in _RELATIVE:
            text = pattern.sub(" ", text)
    return text


def _rules_for(text: str) -> list[Rule]:
    languages = date_words.date_languages(split_words(text[:160]))
    rules = [rule for language in languages for rule in _rules_of(language)]
    held = set(filter(text.__contains__, _CUES))
    return rules + [rule for cues, group in _GROUPS if not held.isdisjoint(cues) for rule in group]


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if "十" in text:
        tens, _, ones = text.partition("十")
        return DIGITS.get(tens, 1) * 10 + DIGITS.get(ones, 0)
    return (
        COUNTS.get(text) or VAGUE.get(text) or DIGITS.get(text) or _MONTH_NUMBERS.get(text[:3], 0)
    )


def _months(year: int, month: int, count: int = 1) -> Period:
    """Return a period of whole months. `month` may run past either end of the year."""
    start, end = (divmod(year * 12 + month - 1 + step, 12) for step in (0, count))
    first, after = (date(year, month + 1, 1).toordinal() for year, month in (start, end))
    return Period(first, after - 1)


def _calendar(
    today: date, year: str | None = None, month: str | None = None, day: str | None = None
) -> Period:
    if month is None:
        return _months(int(year or 0), 1, 12)
    number = _number(month)
    guess = today.year + (number - today.month < -8) - (number - today.month > 3)
    first = date(int(year or guess), number, _number(day) if day else 1)
    days = Period(first.toordinal(), first.toordinal()) if day else _months(first.year, number)
    return days._replace(yearless=not year)


def _numeric(today: date, one: str, other: str, year: str | None = None) -> list[Period]:
    """Read 5/6 both day first and month first."""
    found = []
    for day, month in dict.fromkeys([(int(one), int(other)), (int(other), int(one))]):
        with suppress(ValueError):
            found.append(_calendar(today, year and f"20{year}"[-4:], str(month), str(day)))
    return found


def _day_of_month(today: date, day: str) -> list[Period]:
    """Find the last such day and the next."""
    months = [_months(today.year, today.month + step) for step in range(-2, 3)]
    days = [one.first + int(day) - 1 for one in months if one.first + int(day) - 1 <= one.last]
    past = [one for one in days if one <= today.toordinal()]
    return [Period(one, one) for one in past[-1:] + days[len(past) :][:1]]


def _quarter(today: date, quarter: str, year: str | None) -> Period:
    month = 3 * int(quarter) - 2
    first = date.fromordinal(_calendar(today, year, str(month)).first)
    return _months(first.year, month, 3)._replace(yearless=not year)


def _holiday(today: date, name: str, step: str | None = None, year: str | None = None) -> Period:
    month, day = HOLIDAYS[name]
    if step in STEPS:
        passed = (month, day) < (today.month, today.day)
        year = str(today.year + {-1: passed - 1, 0: 0, 1: passed}[STEPS[step]])
    return _calendar(today, year, str(month), str(day))


def _beyond(today: date, side: str, year: str | None, month: str | None = None) -> Period:
    first, last, _ = _calendar(today, year, month)
    if side == "before":
        return Period(first - OPEN_END, first - 1)
    return Period(last + 1, max(today.toordinal(), last + 92))


def _season(today: date, season: str, year: str) -> Period:
    return _months(int(year), SEASONS[season], 3)


def _named_day(today: date, name: str) -> Period:
    return Period(today.toordinal() + DAYS[name], today.toordinal() + DAYS[name])


def _shifted(today: date, unit: str, step: int) -> Period:
    """The calendar day, week, weekend, month or year that is `step` of them from today's."""
    unit = UNITS.get(unit, unit)
    monday = today.toordinal() - today.weekday() + 7 * step
    if unit == "day":
        return Period(today.toordinal() + step, today.toordinal() + step)
    if unit in ("week", "weekend"):
        return Period(monday + 5 * (unit == "weekend"), monday + 6)
    if unit == "month":
        return _months(today.year, today.month + step)
    return _months(today.year + step, 1, 12)


def _relative(today: date, step: str, unit: str) -> Period:
    period = _shifted(today, unit, STEPS[step])
    return period._replace(last=today.toordinal()) if step == "past" else period


def _counted(today: date, count: str, unit: str, ago: str | None = None) -> Period:
    period = _shifted(today, unit, _number(count) * (-1 if ago else 1))
    if UNITS.get(unit, unit) == "week" and count not in VAGUE:  # about that day, not its whole week
        day = period.first + today.weekday()
        return Period(day - 2, day + 2)
    slack = (period.last - period.first + 1) * 2 if count in VAGUE else 0
    last = min(period.last + slack, today.toordinal()) if ago else period.last + slack
    return Period(period.first - slack, last)


def _recent(today: date, count: str, unit: str) -> Period:
    return Period(_shifted(today, unit, -_number(count)).first, today.toordinal())


def _weekday(today: date, step: str, name: str) -> Period:
    ahead = [day[:3] for day in WEEKDAYS.split()].index(name[:3]) - today.weekday()
    if STEPS.get(step):
        ahead = STEPS[step] * ((STEPS[step] * ahead - 1) % 7 + 1)
    elif step == "on":  # the last one or the next one
        return Period(today.toordinal() + ahead % 7 - 7, today.toordinal() + ahead % 7)
    day = (today + timedelta(ahead)).toordinal()
    return Period(day, day)


def _day_of_week(today: date, step: str | None, name: str) -> Period:
    day = _shifted(today, "week", STEPS.get(step or "", 0)).first + DIGITS.get(name, 7) - 1
    return Period(day, day)


def _part_of_year(today: date, step: str, name: str) -> Period:
    month, count = (SEASONS[name], 3) if name in SEASONS else (_number(name), 1)
    near = [_months(today.year + shift, month, count) for shift in range(-2, 2)]
    if STEPS[step] < 0:
        return [period for period in near if period.last < today.toordinal()][-1]
    if STEPS[step] > 0:
        return next(period for period in near if period.first > today.toordinal())
    return min(near, key=lambda period: abs(period.first + period.last - 2 * today.toordinal()))


def _month_of_year(today: date, step: str, month: str, day: str | None = None) -> Period:
    return _calendar(today, str(today.year + STEPS[step]), month, day)


def _phrase(today: date, name: str, meanings: dict[str, list[tuple[str, int]]]) -> list[Period]:
    return [_shifted(today, unit, step) for unit, step in meanings[name]]


def _counted_phrase(today: date, unit: str, ago: bool, **counts: str | None) -> Period:
    return _counted(today, next(filter(None, counts.values())), unit, "ago" if ago else None)


def _named_month(today: date, name: str, months: dict[str, str], **parts: str | None) -> Period:
    return _calendar(today, month=months[name], **parts)


def _named_weekday(today: date, name: str, weekdays: dict[str, str]) -> Period:
    return _weekday(today, "on", weekdays[name])


@cache
def _rules_of(language: str) -> list[Rule]:
    return [
        (re.compile(f"(?<!{_LETTER})(?:{pattern})(?!{_LETTER})"), resolve)
        for pattern, resolve in _patterns_of(language)
    ]


def _patterns_of(language: str) -> Iterator[tuple[str, Resolver]]:
    for (unit, ago), patterns in date_words.counted_patterns(language).items():
        named = (one.replace(r"(\d", rf"(?P<n{at}>\d") for at, one in enumerate(patterns))
        yield "|".join(named), partial(_counted_phrase, unit=unit, ago=ago)
    meanings = date_words.relative_phrases(language)
    yield _NOT_MORNING + _any_of(meanings), partial(_phrase, meanings=meanings)
    months, weekdays = (
        {
            name: english
            for english in listed.split()
            for name in date_words.names(language, english)
        }
        for listed in (MONTHS, WEEKDAYS)
    )
    if months and language != "ja":  # its dates are written as in Chinese
        month, resolve = _any_of(months), partial(_named_month, months=months)
        yield rf"(?P<day>\d\d?)(?:\.|er|º)? (?:de )?{month}(?:,? (?:del? )?{_YEAR})?", resolve
        yield rf"{month} (?:del? )?{_YEAR}", resolve
        yield rf"{_LETTER}{{1,2}} {month}", resolve  # after a preposition: "Julio" is also a name
    if weekdays:
        yield _any_of(weekdays), partial(_named_weekday, weekdays=weekdays)


def _any_of(names: Iterable[str]) -> str:
    return f"(?P<name>{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})"


_RELATIVE = (_named_day, _relative, _counted, _recent, _phrase, _counted_phrase)
_LETTER = (  # of the scripts that put spaces between words
    "[0-9a-z\u00c0-\u05ea\u0620-\u0669\u066e-\u06d3\u0900-\u0963\u0966-\u0dff\u1e00-\u1fff]"
)
# "Mañana" and "Morgen" also mean the morning.
_NOT_MORNING = "".join(
    f"(?<!\\b{word} )" for word in ("la", "esta", "cada", "am", "guten", "jeden")
)
_MONTH_NUMBERS = {name[:3]: n for n, name in enumerate(MONTHS.split(), 1)}
_FULL_MONTH = MONTHS.replace(" ", "|")
_MONTH = rf"(?P<month>{_FULL_MONTH}|sept|{'|'.join(_MONTH_NUMBERS)})\b\.?"
_TH = "(?:st|nd|rd|th)"
_DAY = rf"(?P<day>\d\d?){_TH}?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(COUNTS)}|few|several|couple(?: of)?)"
_UNIT = "(?P<unit>day|weekend|week|month|year)"
_STEP = "(?P<step>last|past|previous|this|next|coming)"
_SEASON = "|".join(SEASONS)
_WEEKDAY = rf"(?P<name>{WEEKDAYS.replace(' ', '|')}|mon|tues?|wed|thur?s?|fri)"
_HOLIDAY = f"(?P<name>{'|'.join(HOLIDAYS)})"
_ONE, _OTHER = r"(?<![\w./-])(?P<one>\d\d?)", r"(?P<other>\d\d?)"
_CLAUSE_END = r"(?= ?[^\w\s-]|\s*$| (?:at|and|or|to|in|for|i|we)\b)"  # not "the 3rd floor"
_HAN = r"\d{1,3}|[一二两三四五六七八九十]{1,3}"
_HAN_DATE = rf"(?P<month>{_HAN}) ?月(?: ?(?P<day>{_HAN}) ?[日号])?"
_OWN_WORD = "(?!(?<=[以之目提从然最])[前后])"  # 以前天天 holds no 前天
_MONTH_CUES = " ".join(_MONTH_NUMBERS)


def _group(cues: str, *rules: tuple[str, Resolver]) -> tuple[set[str], list[Rule]]:
    """Compile rules that are tried only on a text that holds one of the cues."""
    return set(cues.split()), [(re.compile(pattern), resolve) for pattern, resolve in rules]


# Where two rules match the same words, the earlier one holds.
_GROUPS = [
    _group(
        "19 20",
        (rf"\b{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)", _calendar),
        (rf"{_ONE}[./-]{_OTHER}[./-]{_YEAR}(?!\.\d)", _numeric),
    ),
    _group(
        " ".join(f"{digit}/" for digit in range(10)),
        (rf"{_ONE}/{_OTHER}/(?P<year>\d\d)(?![\w/])", _numeric),
        (rf"\b(?:on|by|until|since) {_ONE}/{_OTHER}{_CLAUSE_END}", _numeric),
    ),
    _group(
        "before after",
        (rf"\b(?P<side>before|after) (?P<month>{_FULL_MONTH})(?: {_YEAR})?\b(?!,? \d)", _beyond),
        (rf"\b(?P<side>before|after) {_YEAR}{_CLAUSE_END}", _beyond),
    ),
    _group(
        _MONTH_CUES,
        (rf"\b{_DAY}(?: of)? {_MONTH}(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH}(?:,| of)? {_YEAR}", _calendar),
        (rf"\b{_MONTH}(?:,| of)? {_STEP} year", _month_of_year),
    ),
    _group(" ".join(SEASONS), (rf"\b(?P<season>{_SEASON})(?:,| of)? {_YEAR}", _season)),
    _group("days weeks weekends months years", (rf"\b(?:last|past) {_COUNT} {_UNIT}s\b", _recent)),
    _group("ago back", (rf"\b{_COUNT} {_UNIT}s? (?P<ago>ago|back)\b", _counted)),
    _group("day week month year", (rf"\bin (?:a )?{_COUNT} {_UNIT}s?\b", _counted)),
    _group(
        "today yesterday tomorrow night morning afternoon evening",
        (rf"\b(?P<name>{'|'.join(filter(str.isascii, DAYS))})\b", _named_day),
    ),
    _group(
        "week month year", (rf"\b{_STEP} (?P<unit>weekend|week|month|year)\b(?! of)", _relative)
    ),
    _group(
        " ".join(day[:3] for day in WEEKDAYS.split()),
        (rf"\b(?P<step>last|past|this|next|coming|on) {_WEEKDAY}\b", _weekday),
    ),
    _group(
        f"{_MONTH_CUES} {' '.join(SEASONS)}",
        (rf"\b{_STEP} (?P<name>{_SEASON}|{_FULL_MONTH})\b(?! (?:be|not|have|help))", _part_of_year),
        (
            rf"\b(?:in|of|during|since|by|until|early|late|mid)[ -](?P<month>{_FULL_MONTH})\b",
            _calendar,
        ),
    ),
    _group("q1 q2 q3 q4", (rf"\bq(?P<quarter>[1-4])\b(?:(?: of)? {_YEAR})?", _quarter)),
    _group("19 20", (rf"\b(?:in|of|during|since|year) {_YEAR}", _calendar)),
    _group(
        "1st 2nd 3rd " + " ".join(f"{digit}th" for digit in range(10)),
        (rf"(?:^|\b(?:on|by|until|since) )the (?P<day>[1-3]?\d){_TH}{_CLAUSE_END}", _day_of_month),
    ),
    _group(
        "christmas halloween year's valentine's",
        (rf"\b(?:{_STEP}|at|on|over) {_HOLIDAY}\b(?: {_YEAR})?", _holiday),
    ),
    _group(
        "天 晚 周 期 拜 月 年",
        (rf"(?P<step>[去前今明])年{_HAN_DATE}", _month_of_year),
        (rf"(?:{_YEAR} ?年 ?)?{_HAN_DATE}", _calendar),
        (rf"{_YEAR} ?年", _calendar),
        (
            rf"(?P<count>{_HAN}|几)个?(?P<unit>天|周|星期|礼拜|月|年)[之以]?(?:(?P<ago>前)|后)",
            _counted,
        ),
        (rf"{_OWN_WORD}(?P<name>{'|'.join(n for n in DAYS if not n.isascii())})", _named_day),
        (
            r"(?<![每个一两])(?P<step>上上|[上这本下])?个?(?:周|星期|礼拜)(?P<name>[一二三四五六日天])(?!次)",
            _day_of_week,
        ),
        (r"(?P<step>上上|[上这本下])个?(?P<unit>周末|周|星期|礼拜|月)", _relative),
        (rf"{_OWN_WORD}(?P<step>[去前今明])(?P<unit>年)", _relative),
    ),
]
_CUES = frozenset().union(*(cues for cues, _ in _GROUPS))
