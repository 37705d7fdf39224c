"""Adding, editing, pinning and dropping a line of the profile, or any other fact."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import select

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.capture.write import write_memories
from memory_server.core.errors import Conflict, NotFound
from memory_server.core.fields import Name
from memory_server.core.records import REFLECTION
from memory_server.core.versions import Expected, require_unchanged
from memory_server.host import Host
from memory_server.knowledge.marks import LONGEST_LINE, State, load_marks, rewordings, save_mark
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.operation import operation
from memory_server.operations.profile.reading import Line, ProfileRequest, lines_json
from memory_server.operations.store import BRIEF_WAIT_SECONDS
from memory_server.recall.found import Found
from memory_server.recall.lines import line_id, lines_of, mark_of
from memory_server.text.display import one_line
from memory_server.text.messages import clean_text


def _as_line(text: str) -> str:
    line = one_line(clean_text(text))
    if not 0 < len(line) <= LONGEST_LINE:
        raise ValueError(f"must have 1 to {LONGEST_LINE} characters")
    return line


LineText = Annotated[str, Field(max_length=10 * LONGEST_LINE), AfterValidator(_as_line)]


class AddRequest(ProfileRequest):
    text: LineText


class LineRequest(ProfileRequest):
    id: Name
    """A line's id. For one in the profile, what follows the last full stop is enough."""
    expected: Expected = None


class EditRequest(LineRequest):
    text: LineText


@operation("POST /facts")
def add_fact(host: Host, caller: Caller, request: AddRequest) -> Line:
    """Add a pinned line, as a written memory. The same line again adds nothing."""
    access = request.access(host, caller).enrolled()
    new = replace(access.require_write(), content=request.text, speaker=request.speaker)
    new.memory_type, new.source, new.pinned = "fact", "profile", True
    alike = select_memories(LIVE, memories.c.pinned, memories.c.status == "active").filter_by(
        content=new.content, speaker=new.speaker, agent_id=new.agent_id
    )
    with host.ledger.write(actor=access.agent_id) as transaction:
        known = transaction.find(alike.filter_by(audience_id=transaction.audience_of(new)))
        if not known:
            write_memories(transaction, [new], links={})
    [line] = lines_of(host.ledger, host.index, access.audiences(), [(known or [new])[0].row])
    return _reply(host, access, request, line)


@operation("PUT /facts/{id:path}")
def edit_fact(host: Host, caller: Caller, request: EditRequest) -> Line:
    """Correct a line in its memory and in its copies, and pin it. The old words stay in history."""
    access = request.access(host, caller)
    line = find_line(host, access, request)
    copies = _copies(host, access, line)
    pinned_for: set[str | None] = set()  # an instruction is pinned once for each agent
    with _changing(host, access, request, line, "update") as transaction, transaction.together():
        for each in (line, *copies):
            memory, (start, end) = each.sources[0], each.spans[0]
            if access.memory(memory.id).version == memory.version:
                content = memory.content[:start] + request.text + memory.content[end:]
                memory = transaction.update(memory, "edit", content=content)
                whose = memory.agent_id if line.is_instruction else None
                state: State = "plain" if whose in pinned_for or memory.pinned else "pinned"
                pinned_for.add(whose)
                mark = replace(mark_of(each), text=request.text, state=state)
                save_mark(transaction, memory, mark)
    return _reply(host, access, request, line)


@operation("POST /facts/{id:path}/pin")
def pin_fact(host: Host, caller: Caller, request: LineRequest) -> Line:
    """Put a line in the profile, ahead of those that Memdock chooses."""
    return _mark(host, caller, request, "pin", "pinned")


@operation("POST /facts/{id:path}/unpin")
def unpin_fact(host: Host, caller: Caller, request: LineRequest) -> Line:
    """Take back a pin, a drop or a settled change, and leave the line to Memdock's choice."""
    return _mark(host, caller, request, "unpin", "plain")


@operation("DELETE /facts/{id:path}")
def drop_fact(host: Host, caller: Caller, request: LineRequest) -> Line:
    """Keep a line out of the profile and the facts. Its message stays, and can be found."""
    return _mark(host, caller, request, "drop", "dropped")


def find_line(host: Host, access: Access, request: LineRequest) -> Found:
    memory_id, _, key = request.id.rpartition(".")
    if memory_id:
        lines = lines_of(
            host.ledger, host.index, access.audiences(), [access.memory(memory_id).row]
        )
    else:
        lines = [*host.profiles.get(access.audiences(), request.speaker, access.agent_id).facts]
    for line in lines:
        if mark_of(line).key == key:
            return line
    raise NotFound("No line here has that id")


def _mark(host: Host, caller: Caller, request: LineRequest, action: str, state: State) -> Line:
    access = request.access(host, caller)
    line = find_line(host, access, request)
    drops = "dropped" in (state, mark_of(line).state)  # or takes a drop back
    copies = _copies(host, access, line) if drops and not line.is_instruction else []
    with _changing(host, access, request, line, action) as transaction:
        _set_state(transaction, line, action, state)
        for each in copies:
            if access.memory(each.sources[0].id).version == each.sources[0].version:
                _set_state(transaction, each, action, "plain" if state == "pinned" else state)
    return _reply(host, access, request, line)


def _set_state(transaction: Transaction, line: Found, action: str, state: State) -> None:
    memory, mark = line.sources[0], mark_of(line)
    if state != "pinned" and not line.spans[0][0]:
        transaction.update(memory, action, pinned=False)
    save_mark(transaction, memory, replace(mark, state=state))
    for each in rewordings(transaction, memory, mark.key) if state == "dropped" else ():
        transaction.delete(each, state)


@contextmanager
def _changing(
    host: Host, access: Access, request: LineRequest, line: Found, action: str
) -> Iterator[Transaction]:
    with access.ledger.write(actor=access.agent_id) as transaction:
        memory = access.memory(line.sources[0].id)
        access.require("update", memory)
        marks = load_marks(host.ledger, [memory.row])[memory.row]
        dropped = any(m.key == mark_of(line).key and m.state == "dropped" for m in marks)
        require_unchanged(request.expected, {"text": line.content, "dropped": dropped})
        if memory.version != line.sources[0].version:
            raise Conflict("That line's memory has just been changed; read it again")
        audit(transaction.connection, access, action, "fact", line_id(line))
        yield transaction


def _copies(host: Host, access: Access, line: Found) -> list[Found]:
    """Find the same speaker's other lines of the same words that the caller may change. An
    agent leaves alone the instructions that another was given."""
    said, audiences = line.sources[0], access.audiences()
    holding = select(memories.c.row).where(
        LIVE,
        memories.c.audience_id.in_([each.id for each in audiences]),
        memories.c.row != said.row,
        memories.c.speaker.is_not_distinct_from(said.speaker),
        memories.c.content.contains(line.content, autoescape=True),
    )
    rows, by_agent = [row for (row,) in host.database.read(holding)], bool(access.agent_id)
    return [
        each
        for each in lines_of(host.ledger, host.index, audiences, rows)
        if each.content == line.content
        and each.sources[0].source != REFLECTION
        and not (by_agent and line.is_instruction and each.sources[0].agent_id != said.agent_id)
        and access.permits("update", each.sources[0])
    ]


def _reply(host: Host, access: Access, request: ProfileRequest, line: Found) -> Line:
    """Describe a line as it is now, once the index has read it."""
    memory, audiences = line.sources[0], access.audiences()
    for audience in (each for each in audiences if each.id == memory.audience_id):
        host.index.wait_for(audience, BRIEF_WAIT_SECONDS, patient=False)
    lines = lines_of(host.ledger, host.index, audiences, [memory.row])
    if not lines:
        raise NotFound("That line's memory has just been forgotten")
    now = min(lines, key=lambda each: (line_id(each) != line_id(line), each.spans[0]))
    return lines_json(host, access, request.speaker or memory.speaker, [now])[0]
