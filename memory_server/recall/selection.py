"""Chooses what an agent is given for a prompt: facts, messages or the latest turns, by size."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from memory_server.core.query import Ranking
from memory_server.core.records import Memory
from memory_server.forgetting.words import Wording
from memory_server.recall.context import line_size
from memory_server.recall.found import Found, in_force, quote
from memory_server.search.entries import wording
from memory_server.text.terms import text_terms

LEADING_MESSAGES = 2  # ahead of the facts, for a question
AHEAD_OF_TURNS = 5  # messages, ahead of the turns that followed the best one
FILLER_BYTES = 8
WHOLE_MESSAGE = 2500  # characters up to which the best message is not cut
TURN_CHARS = 320  # of each of the latest turns
WELL_COVERED = 0.6  # the share of a task's keywords that makes a message bear on it
OWN_TERMS = 2  # that a reply may add to the message before it, and still only restate it
SHORT_REPLY = 200
FACT_WORTH = {True: 0.6, False: 1.0}  # beside a message, for a question and for a task
FACT_DECAY = 0.95  # from one fact to the next
QUESTION_SHARE, TASK_SHARE = 0.75, 0.61
NEARLY = 0.8  # of the best match's score
MOST_MISSES = 4  # items that do not fit, after which the context counts as full


def in_order(
    ranking: Ranking,
    messages: Sequence[Found],
    facts: Sequence[Found],
    run: Sequence[Memory],
    by_size: bool,
) -> list[Found]:
    """Order all that was found, best first, by the kind of prompt. `run` holds the ranking's
    latest or following turns."""
    kinds = ranking.kinds
    if not kinds:
        return list(messages)
    messages = [each for each in messages if not _restates(each, facts)]
    facts = _without_copies(facts)
    turns = [_ending(memory, 1 - 0.01 * at) for at, memory in enumerate(run)]
    if turns and ranking.latest_rows:
        if kinds["last"] > kinds["open"]:
            return [*turns, *facts[:4]]
        return [*facts[:8], *turns[:4], *facts[8:]]
    if not by_size:
        return _by_score(with_changes(messages, facts), facts, FACT_WORTH[ranking.looks_up])
    if ranking.looks_up:
        useful = [each for each in messages if not each.only_asks and not _is_filler(each, ranking)]
        useful = with_changes([*map(_whole, useful[:1]), *useful[1:]], facts)
        useful = _with_following(useful, turns)
        lead = len(useful) if kinds["said"] > 0.5 or ranking.names_speaker else LEADING_MESSAGES
        return [*useful[:lead], *facts[:12], *useful[lead:], *facts[12:]]
    covered = {match.row for match in ranking.matches if match.cover >= WELL_COVERED}
    useful = [each for each in messages if each.sources[0].row in covered and not each.only_asks]
    return [*facts[:3], *useful[:1], *facts[3:], *useful[1:]]


def _without_copies(facts: Sequence[Found]) -> list[Found]:
    """Of facts with the same speaker and words, keep the latest, in the place of the best."""
    latest: dict[Hashable, Found] = {}
    for fact in facts:
        words = fact.author, wording(fact.content), fact.after and fact.after.content
        key = id(fact) if fact.left_out else words
        best = latest.setdefault(key, fact)
        if fact.said_at() > best.said_at():
            latest[key] = replace(fact, score=best.score)
    return list(latest.values())


def _is_filler(item: Found, ranking: Ranking) -> bool:
    """Tell whether it is a turn such as "go on", with no keyword of the prompt."""
    (memory,) = item.sources
    brief = memory.role and len(memory.content.encode()) <= FILLER_BYTES and not item.after
    unmatched = (each.row for each in ranking.matches[1:] if not each.cover)
    return bool(brief and memory.row in unmatched)


def _with_following(messages: Sequence[Found], turns: Sequence[Found]) -> list[Found]:
    """Put the turns that followed the best match behind the first few, to be shown in order."""
    if not (messages and turns):
        return list(messages)
    rows = {each.sources[0].row for each in (messages[0], *turns)}
    known = {each.sources[0].row for each in messages}
    dated = [
        replace(each, by_date=True) if each.sources[0].row in rows else each for each in messages
    ]
    said = (turn for turn in turns if len(turn.content.encode()) > FILLER_BYTES)
    added = [
        replace(turn, score=messages[-1].score) for turn in said if turn.sources[0].row not in known
    ]
    return [*dated[:AHEAD_OF_TURNS], *added, *dated[AHEAD_OF_TURNS:]]


def share_of_room(ranking: Ranking) -> float:
    """Give a prompt about what was said all the room, another question less, and a task least."""
    if not ranking.kinds or ranking.names_speaker or ranking.kinds["said"] > 0.5:
        return 1
    return QUESTION_SHARE if ranking.kinds["ask"] > ranking.kinds["task"] else TASK_SHARE


def _by_score(messages: Sequence[Found], facts: Sequence[Found], worth: float) -> list[Found]:
    scores = (round(each.score * worth * FACT_DECAY**at, 4) for at, each in enumerate(facts))
    weighed = (replace(each, score=score) for each, score in zip(facts, scores, strict=True))
    return sorted([*messages, *weighed], key=lambda each: -each.score)


def best_of(ordered: Iterable[Found], most: int, prompt: str) -> tuple[list[Found], list[Found]]:
    """Return the best `most` items, and the same with the later facts that may have changed them.

    Those are guesses, so they take no match's place."""
    current = _change_first(in_force(ordered), prompt)
    items = fill((replace(each, later=()) for each in current), math.inf, most, ())
    changed = [each for each in current if each.later and each.is_within(items)]
    lines = [line for item in items for line in (item, *_later_of(item, changed))]
    return items, fill(lines, math.inf, len(lines), ())


def _change_first(ordered: list[Found], prompt: str) -> list[Found]:
    """Put the best match's likeliest change ahead of it, if that is the next best match and
    announces a change or matches nearly as well. A name or number in the prompt keeps its lead."""
    if len(ordered) < 2 or not ordered[0].later:
        return ordered
    old, new, *rest = ordered
    change = old.later[0]
    if new.id != change.id or not (change.announces_change or new.score >= NEARLY * old.score):
        return ordered
    if (Wording(prompt).values - Wording(new.content).said) & Wording(old.content).said:
        return ordered
    return [replace(new, score=old.score), old, *rest]


def _later_of(item: Found, changed: Sequence[Found]) -> list[Found]:
    return [new for old in changed if old.id == item.id for new in old.later]


def fill(ordered: Iterable[Found], room: float, most: int, shown: Sequence[Found]) -> list[Found]:
    """Take items while they fit in `room` bytes and number `most`, one for each memory.

    A fact is taken together with its later facts. What is `shown` already, as in
    the profile, takes no room unless it follows a fact that is not."""
    chosen: dict[int, Found] = {}
    sizes: dict[int, int] = {}
    misses = 0
    ordered = list(ordered)
    for item, following in zip_longest(ordered, ordered[1:]):
        group = _with_later(item, following, most - len(chosen))
        added: dict[int, Found] = {}
        for each in group:
            key = each.sources[0].row if each.spans else id(each)
            added[key] = _joined(added.get(key) or chosen.get(key), each)
        fits = len(chosen | added) <= most
        measured = added if room < math.inf else {}
        free = () if _stands_apart(item, shown) else shown
        new_sizes = {key: _size(each, free) or sizes.get(key, 0) for key, each in measured.items()}
        cost = sum(size - sizes.get(key, 0) for key, size in new_sizes.items())
        if not chosen or (cost <= room and fits):
            chosen |= added
            sizes |= new_sizes
            room -= cost
        elif (misses := misses + 1) == MOST_MISSES:
            break
    return list(chosen.values())[:most]


def not_repeated(
    profile: Sequence[Found], ordered: Iterable[Found], given: Sequence[Found]
) -> list[Found]:
    """Return the profile's lines that a context leaves out. One that may have changed a `given`
    fact is said again beside it, or the old fact would read as the answer."""
    rows = {line.sources[0].row for line in profile}
    changes = [
        new
        for old in ordered
        for new in old.later
        if new.sources[0].row in rows and _stands_apart(old, profile) and old.is_within(given)
    ]
    return [line for line in profile if not any(new.is_within([line]) for new in changes)]


def _stands_apart(item: Found, shown: Sequence[Found]) -> bool:
    """Tell whether it has later facts, and would be given outside what is shown."""
    return bool(item.later) and not item.left_out and not item.is_within(shown)


def _with_later(item: Found, following: Found | None, places: int) -> list[Found]:
    """Order a fact and its later ones. The likeliest of them leads only if it announces a change,
    and is also the next best match or there is no place for both."""
    if item.left_out or not item.later:
        return in_force([item])
    likeliest, *others = item.later
    is_next = following and following.id == likeliest.id
    leads = likeliest.announces_change and (is_next or places < 2)
    return [likeliest, item, *others] if leads else [item, likeliest, *others]


def _size(item: Found, shown: Sequence[Found]) -> int:
    return 0 if item.is_within(shown) else line_size(item)


def _joined(first: Found | None, second: Found) -> Found:
    """Merge two parts of one memory."""
    if first is None or second.is_within([first]):
        return first or second
    both = quote(first.sources[0], [*first.spans, *second.spans], first.score)
    earlier = min(first, second, key=lambda each: each.spans[0])
    return replace(first, content=both.content, spans=both.spans, after=earlier.after)


def with_changes(messages: Sequence[Found], facts: Sequence[Found]) -> list[Found]:
    """Give each message the later facts of those that it holds, and their place in time."""
    by_row: dict[int, list[Found]] = {}
    for fact in facts:
        by_row.setdefault(fact.sources[0].row, []).append(fact)
    changed = []
    for each in messages:
        own = [fact for fact in by_row.get(each.sources[0].row, ()) if fact.is_within([each])]
        later = [new for fact in own for new in fact.later]
        changed.append(replace(each, later=later, by_date=True) if own else each)
    return changed


def search_results(
    messages: Sequence[Found], facts: Sequence[Found], most: int, prompt: str
) -> list[Found]:
    """Add the later facts to a search's matches. One that matched too keeps its own place,
    unless it announces a change. A place that no such pair fits goes to a match alone."""

    def moves(new: Found) -> bool:
        return new.announces_change or not new.is_within(messages)

    changed = _change_first(with_changes(messages, facts), prompt)
    ordered = (replace(each, later=[*filter(moves, each.later)]) for each in changed)
    chosen = fill(ordered, math.inf, most, ())
    ids = {each.id for each in chosen}
    return [*chosen, *(each for each in messages if each.id not in ids)][:most]


def _restates(item: Found, facts: Sequence[Found]) -> bool:
    """Tell whether it is a short reply that adds nothing to a statement that was found too."""
    reply = item.sources[0]
    if reply.role != "assistant" or reply.speaker or len(reply.content) > SHORT_REPLY:
        return False
    before = (reply.audience_id, reply.session_id, reply.position - 1)
    terms = set(text_terms(reply.content))
    return not item.after and any(
        len(terms.difference(text_terms(told.content))) <= OWN_TERMS
        for each in facts
        for told in each.sources
        if (told.audience_id, told.session_id, told.position) == before
    )


def _whole(item: Found) -> Found:
    (memory,) = item.sources
    if len(memory.content) > WHOLE_MESSAGE:
        return item
    return replace(item, content=memory.content, spans=[(0, len(memory.content))])


def _ending(memory: Memory, score: float) -> Found:
    """Keep the start of a long turn and its end, where the next step is usually named."""
    size = len(memory.content)
    half = size if size <= TURN_CHARS else TURN_CHARS // 2
    found = quote(memory, [(0, half), (size - half, size)], score)
    found.by_date = True
    return found
