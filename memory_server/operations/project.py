"""Placing a caller in a project, and noting what it is given from outside it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.core.fields import FREE_FORM, Name, OptionalName
from memory_server.core.projects import OWN, PREFIX
from memory_server.host import Host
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


def note_given(host: Host, project: Caller, result: object, session_id: str | None = None) -> None:
    """Record that a project has seen the memories from outside it that a result shows, so that a
    purge knows its later quotes for what they are."""
    if not (project.namespace and project.also_reads) or project.kind == "read_only":
        return
    outside = {(project.tenant, namespace) for namespace in project.also_reads}
    shown = host.ledger.by_ids(set(_ids_in(result))).values()
    rows = [memory.row for memory in shown if (memory.tenant, memory.namespace) in outside]
    host.recalls.note((), project.namespace, session_id, rows)


def _ids_in(result: object) -> Iterator[str]:
    """Yield the id of each record in a result. A fact's id opens with its memory's."""
    if isinstance(result, list):
        for each in result:
            yield from _ids_in(each)
    elif isinstance(result, dict):
        if isinstance(name := result.get("id"), str):
            yield name.partition(".")[0]
        yield from _ids_in([inner for key, inner in result.items() if key not in FREE_FORM])
