"""Where a finding, an outcome or a rule is kept, so that no reader gains by it."""

from collections.abc import Sequence

from memory_server.access import Access, Caller
from memory_server.access.rules import CROSS_FLEET
from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import OptionalName
from memory_server.core.records import Memory, Visibility
from memory_server.host import Host
from memory_server.operations.memories.shapes import Scope
from memory_server.operations.tools.spec import ToolArguments


class InScope(ToolArguments):
    scope: Scope = "agent"
    fleet_id: OptionalName = None
    """Needed for scope=fleet."""


def access_in_scope(host: Host, caller: Caller, request: InScope) -> Access:
    if request.scope == "fleet" and not request.fleet_id:
        raise InvalidArguments("scope=fleet needs a fleet_id")
    access = request.access(host, caller)
    if request.scope != "agent":
        access.require_trust(CROSS_FLEET, f"use scope={request.scope}")
    return access.enrolled(request.fleet_id, writing=False)


def asked_place(access: Access, request: InScope) -> Memory:
    private = request.scope == "agent" and access.agent_id
    visibility: Visibility = "scope_org" if request.scope == "all" else "scope_team"
    return access.blank_memory(request.fleet_id, "scope_agent" if private else visibility)


def place_for(access: Access, request: InScope, sources: Sequence[Memory]) -> Memory | None:
    """The place that the scope asks for, narrowed until its readers may read every source."""
    place = asked_place(access, request)
    private = access.blank_memory(visibility="scope_agent")
    fleets = {each.owner for each in sources if each.visibility == "scope_team"} - {""}
    options = [place, private]
    if len(fleets) > 1 or any(each.visibility == "scope_agent" for each in sources):
        options = [private]
    elif fleets and place.visibility != "scope_agent":
        options = [access.blank_memory(fleets.pop()), private]
    return next((option for option in options if access.permits("write", option)), None)
