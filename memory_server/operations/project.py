"""Placing a caller in a project, and noting what it is given from outside it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from memory_server.access import Access, Caller
from memory_server.core.fields import FREE_FORM, Name, OptionalName
from memory_server.core.projects import OWN, PREFIX
from memory_server.host import Host
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Arguments

ProjectName = Annotated[Name, Field(pattern=f"^{PREFIX}")]


class InProject(Arguments):
    project: ProjectName | None = None
    """The project's namespace. A key or connection that is tied to a namespace stays in that."""
    former_project: ProjectName | None = None
    """The one that it had before it got a remote, which is read too."""
    agent_id: OptionalName = None

    def caller(self, caller: Caller) -> Caller:
        """Tie a caller to the project, from which it also recalls the user's own memory."""
        if caller.namespace or not self.project:
            return caller
        others = filter(None, (self.former_project, OWN))
        return replace(caller, namespace=self.project, also_reads=tuple(others), coding=True)

    def access(self, host: Host, caller: Caller) -> Access:
        return host.access(self.caller(caller), agent_id=self.agent_id)


def note_given(host: Host, project: Caller, result: object) -> None:
    """Record that a project has seen the memories from outside it that a tool's result names, so
    that forgetting knows what it says of them later."""
    if not (project.namespace and project.also_reads) or project.kind == "read_only":
        return
    # A fact's id opens with its memory's, and a document's body is a memory too.
    ids = {name.partition(".")[0] for name in _named(result, ("id", "existing_id"))}
    if doc_ids := set(_named(result, ("doc_id",))):
        mirrors = select(documents.c.mirror_id).where(
            documents.c.tenant == project.tenant,
            documents.c.namespace.in_(project.also_reads),
            documents.c.doc_id.in_(doc_ids),
        )
        ids.update(mirror_id for (mirror_id,) in host.database.read(mirrors) if mirror_id)
    outside = {(project.tenant, namespace) for namespace in project.also_reads}
    shown = host.ledger.by_ids(ids).values()
    rows = [memory.row for memory in shown if (memory.tenant, memory.namespace) in outside]
    host.recalls.note((), project.namespace, None, rows)


def _named(result: object, fields: Collection[str]) -> Iterator[str]:
    """Yield what these fields hold in each record of a result."""
    if isinstance(result, list):
        for each in result:
            yield from _named(each, fields)
    elif isinstance(result, dict):
        yield from (result[field] for field in fields if isinstance(result.get(field), str))
        yield from _named([inner for key, inner in result.items() if key not in FREE_FORM], fields)
