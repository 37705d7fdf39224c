"""What a coding agent is told: a brief when it starts, and what bears on each prompt."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.caller import DEFAULT_AGENT
from memory_server.core.fields import Moment, OptionalName
from memory_server.core.projects import OWN, PREFIX
from memory_server.core.query import FactMatch, Query
from memory_server.core.records import Audience
from memory_server.host import Host
from memory_server.operation import operation
from memory_server.operations.coding.everywhere import EVERYWHERE
from memory_server.operations.project import InProject
from memory_server.operations.recall.private import (
    close_to_prompt,
    is_private,
    without_private_changes,
)
from memory_server.operations.recall.serving import serve
from memory_server.recall.ask import recall
from memory_server.recall.context import CLOSING, OPENING, inert, line_size, render_context
from memory_server.recall.facts import load_facts
from memory_server.recall.filters import Filters
from memory_server.recall.found import Found, Served, quote
from memory_server.recall.selection import fill
from memory_server.search.project import CODING
from memory_server.text.messages import MAX_MESSAGE_CHARS, clean_text

WAYS_OF_WORKING = {*CODING, "answers", "writing", "language"}

_READY_SECONDS = 0.7  # for the model to load and the latest turns to be read
_MOST_LINES, _LAST_TURNS, _TURN_CHARS, _WHOLE_MESSAGE = 80, 4, 400, 0
_HEADINGS_SIZE = 200


class BriefRequest(InProject):
    session_id: OptionalName = None
    """The session that starts, whose own turns are not the last session's."""
    max_bytes: int = Field(6000, ge=1000, le=100_000)


class Brief(TypedDict):
    context: str
    ready: bool  # False while the embedding model loads; ask again


@operation("GET /brief")
def project_brief(host: Host, caller: Caller, request: BriefRequest) -> Brief:
    """Give a project's rules and decisions, its open work and the end of its last session."""
    access = request.access(host, caller)
    here, own = _audiences(access)
    end = time.monotonic() + _READY_SECONDS
    for audience in (*here, *own):
        embedder = host.index.embedder_of([audience.id])
        embedder.wait_for_first_try(max(end - time.monotonic(), 0))
        if not embedder.wait(0):
            return Brief(context="", ready=False)
        host.index.wait_for(audience, max(end - time.monotonic(), 0), patient=False)

    standing = host.index.standing(here, request.session_id)
    profile = host.profiles.get(here, None, access.agent_id, request.max_bytes // 3)
    pinned = [line for line in profile.facts if line.is_pinned and _is_project(access)]
    settled = _facts(host, here, standing.settled)
    unfinished = _facts(host, here, standing.unfinished)
    latest = _last_turns(host, here, standing.latest_rows)
    if not _is_project(access):  # it may hold a whole life, and other programs' conversations
        settled = [fact for fact in settled if _is_way_of_working(fact, access)]
        unfinished, latest = (
            [each for each in part if (each.sources[0].source or "").startswith("hook:")]
            for part in (unfinished, latest)
        )
    general = _facts(host, own, host.index.standing(own, None).settled)
    general = [fact for fact in general if _is_way_of_working(fact, access)]

    room = _Room(request.max_bytes, access)
    latest, general = room.take(latest, 0.25), room.take(general, 0.25)
    unfinished, settled = room.take(unfinished, 0.2), room.take([*pinned, *settled], 1)
    parts = {
        "Rules and decisions, oldest first": settled,
        "Open when it was said": unfinished,
        "How the last session ended": latest,
        "In every project": general,
    }
    given = {each.sources[0].row for each in room.taken}
    if caller.kind != "read_only":
        host.recalls.note((), access.namespace, request.session_id, given)
    return Brief(context=_written(access, parts), ready=True)


class PromptRequest(InProject):
    prompt: str = Field(max_length=MAX_MESSAGE_CHARS)
    session_id: OptionalName = None
    shown_since: Moment | None = None
    """The model still sees what `session_id` said from this time on, so that is left out."""
    max_bytes: int = Field(2500, ge=500, le=100_000)


@operation()
def prompt_context(host: Host, caller: Caller, request: PromptRequest) -> dict[str, str]:
    """Give what bears on a coding prompt, from its project and from the user's own memory."""
    started, access = time.perf_counter(), request.access(host, caller)
    here, own = _audiences(access)
    query = Query(
        clean_text(request.prompt, "user"),
        10,
        datetime.now().astimezone(),
        session_id=request.session_id,
        explain=True,
        facts=True,
        by_size=True,
        agent_id=access.agent_id,
    )
    recalled = recall(host.stores, here, query)
    shown = request.shown_since, request.session_id
    found = [each for each in recalled.items if not each.is_said_since(*shown)]
    general = close_to_prompt(host, query.text, recall(host.stores, own, query).items)
    private = close_to_prompt(host, query.text, list(filter(is_private, found)))
    found = [*private, *(without_private_changes(each) for each in found if not is_private(each))]
    room = _Room(min(request.max_bytes, host.settings.context_max_chars), access)
    general = room.take(general, 0.3 if found else 1)
    found = room.take(found, 1)

    given = [(source, each.score) for each in room.taken for source in each.sources]
    seconds = time.perf_counter() - started
    served = Served(here + own, access.agent_id, query.text, given, recalled.answered_by, seconds)
    serve(host, access, served, session_id=request.session_id)
    parts = {"For this prompt": found, "From outside this project": general}
    return {"context": _written(access, parts, query.text)}


class _Room:
    """Shares a number of bytes among the parts of a context."""

    def __init__(self, size: int, access: Access) -> None:
        self._left = size - len(f"{OPENING}{CLOSING}{access.namespace}".encode()) - _HEADINGS_SIZE
        self.taken: list[Found] = []

    def take(self, ordered: Iterable[Found], share: float) -> list[Found]:
        room = self._left * share
        new = (_within(each, room) for each in ordered if not each.is_within(self.taken))
        chosen = fill(new, room, _MOST_LINES, ())
        while sum(map(_size, chosen)) > self._left:
            chosen.pop()
        self._left -= sum(map(_size, chosen))
        self.taken += chosen
        return chosen


def _within(item: Found, room: float) -> Found:
    """Cut an item that would not fit even alone."""
    if (over := line_size(item) - int(room)) <= 0:
        return item
    kept = item.content.encode(errors="replace")[: -over - 3].decode(errors="ignore")
    return replace(item, content=f"{kept}…")


def _size(item: Found) -> int:
    return len(_lines([item], "").encode(errors="replace"))


def _audiences(access: Access) -> tuple[list[Audience], list[Audience]]:
    """Return the project's audiences, and those of the user's own memory beside it."""
    every = access.recall_audiences()
    own = [each for each in every if each.namespace == OWN != access.namespace]
    return [each for each in every if each not in own], own


def _is_project(access: Access) -> bool:
    return access.namespace != OWN


def _facts(host: Host, audiences: Sequence[Audience], matches: list[FactMatch]) -> list[Found]:
    ids = [each.id for each in audiences]
    return [
        without_private_changes(fact)
        for fact in load_facts(host.ledger, ids, matches, Filters(), _WHOLE_MESSAGE)
        if not is_private(fact) and fact.sources[0].status != "cancelled"
    ]


def _last_turns(host: Host, audiences: Sequence[Audience], rows: Sequence[int]) -> list[Found]:
    """Quote each turn's start, and its end, where the next step is usually named."""
    turns = Filters().load(host.ledger, [each.id for each in audiences], "row", rows)
    turns.sort(key=lambda turn: rows.index(turn.row))
    found = []
    for turn in turns[:_LAST_TURNS]:
        size = len(turn.content)
        half = min(size, _TURN_CHARS // 2)
        if turn.session_id == turns[0].session_id:
            found.append(replace(quote(turn, [(0, half), (size - half, size)], 1), by_date=True))
    return found


def _is_way_of_working(item: Found, access: Access) -> bool:
    """Tell whether a fact of the user's own memory should steer work in any project."""
    memory = item.sources[0]
    if (
        not item.fact
        or memory.speaker
        or memory.agent_id not in (None, DEFAULT_AGENT, access.agent_id)
    ):
        return False
    if memory.source == "claude-code":  # captured before there were projects, in any of them
        return False
    wanted = item.is_instruction or memory.memory_type == "preference" or memory.pinned
    return bool(EVERYWHERE.match(memory.content)) or (wanted and item.fact.topic in WAYS_OF_WORKING)


def _written(access: Access, parts: Mapping[str, Sequence[Found]], query: str = "") -> str:
    text = "".join(f"{name}:\n{_lines(items, query)}" for name, items in parts.items() if items)
    if access.namespace.startswith(PREFIX) and text:
        text = f"Project: {inert(access.namespace.removeprefix(PREFIX))}\n{text}"
    return text and OPENING + text + CLOSING


def _lines(items: Sequence[Found], query: str) -> str:
    whole = render_context(items, query, MAX_MESSAGE_CHARS)
    return whole.removeprefix(OPENING).removesuffix(CLOSING)
