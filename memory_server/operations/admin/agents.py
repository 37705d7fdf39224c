"""Listing agents, and changing their trust level and home fleet."""

from typing import Any

from pydantic import Field
from sqlalchemy import Connection, func, select

from memory_server.access import Access, Caller
from memory_server.access.agents import AGENT, agent_json, change
from memory_server.access.audit import audit
from memory_server.core.errors import NotFound
from memory_server.core.fields import Name, OptionalName, TypedName
from memory_server.core.records import iso_time
from memory_server.core.versions import Expected, require_unchanged
from memory_server.host import Host
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.access import agents
from memory_server.ledger.tables.memories import memories
from memory_server.operation import Arguments, operation
from memory_server.operations.memories.shapes import Json

_UNKNOWN = "No agent has that id; one is registered by its first write"


def visible_agents(host: Host, caller: Caller, **fields: str) -> list[Json]:
    """List the tenant's agents. A key that is bound to an agent sees that one alone."""
    found = select(agents).filter_by(tenant=caller.tenant, **fields)
    if caller.agent_id or caller.confined:
        found = found.where(agents.c.agent_id == caller.agent_id)
    return [agent_json(agent) for agent in host.database.read(found.order_by(agents.c.agent_id))]


class ListRequest(Arguments):
    fleet_id: OptionalName = None


@operation("GET /api/v1/agents")
def agent_list(host: Host, caller: Caller, request: ListRequest) -> list[Json]:
    """The tenant's agents with their trust levels and home fleets."""
    return visible_agents(host, caller, **request.model_dump(exclude_none=True))


class AgentRequest(Arguments):
    agent_id: Name


class TrustRequest(AgentRequest):
    trust_level: int = Field(ge=0, le=3)
    fleet_id: OptionalName = None


@operation("PATCH /api/v1/agents/{agent_id:path}/trust")
def agent_set_trust(host: Host, caller: Caller, request: TrustRequest) -> Json:
    """Set an agent's trust level, which also approves it, and if given its home fleet."""
    access = host.access(caller)
    access.require_operator("change an agent's trust level")
    with host.database.write() as connection:
        agent = _registered(connection, access, request.agent_id)
        agent = change_agent(connection, access, agent, request.trust_level, request.fleet_id)
    return agent_json(agent)


class FleetRequest(AgentRequest):
    fleet_id: OptionalName
    """Null takes it out of its fleet."""


@operation("PATCH /api/v1/agents/{agent_id:path}/fleet")
def agent_set_fleet(host: Host, caller: Caller, request: FleetRequest) -> Json:
    """Move an agent to another home fleet. Its memories stay where they are."""
    access = host.access(caller)
    access.require_operator("change an agent's home fleet")
    with host.database.write() as connection:
        agent = _registered(connection, access, request.agent_id)
        change_agent(connection, access, agent, None, request.fleet_id or "")
    fleets = {"old_fleet_id": agent.fleet_id or None, "new_fleet_id": request.fleet_id}
    return {"agent_id": agent.agent_id, **fleets}


class UpdateRequest(AgentRequest):
    trust_level: int | None = Field(None, ge=0, le=3)
    fleet_id: TypedName = None
    """Null takes it out of its fleet."""
    expected: Expected = None


@operation()
def agent_update(host: Host, caller: Caller, request: UpdateRequest) -> Json:
    """Change an agent's trust level and home fleet together, or the one that is given."""
    access = host.access(caller)
    access.require_operator("change an agent")
    fleet_id = (request.fleet_id or "") if "fleet_id" in request.model_fields_set else None
    with host.database.write() as connection:
        agent = _registered(connection, access, request.agent_id)
        require_unchanged(request.expected, agent_json(agent))
        return agent_json(change_agent(connection, access, agent, request.trust_level, fleet_id))


@operation("GET /api/v1/agents/{agent_id:path}")
def agent_get(host: Host, caller: Caller, request: AgentRequest) -> Json:
    """One agent, with counts over those of its memories that the caller may read."""
    if not (found := visible_agents(host, caller, agent_id=request.agent_id)):
        raise NotFound(_UNKNOWN)
    access = host.access(caller)
    ids = access.audience_ids() if access.trust else []
    written = select(func.count(), func.max(memories.c.created_at)).where(
        memories.c.audience_id.in_(ids), LIVE, memories.c.agent_id == request.agent_id
    )
    [(count, last)] = host.database.read(written)
    return found[0] | {"stats": {"memory_count": count, "last_write_at": iso_time(last)}}


def _registered(connection: Connection, access: Access, agent_id: str) -> Any:
    if agent := connection.execute(AGENT, {"tenant": access.tenant, "agent": agent_id}).first():
        return agent
    raise NotFound(_UNKNOWN)


def change_agent(
    connection: Connection, access: Access, agent: Any, trust: int | None, fleet_id: str | None
) -> Any:
    """Set and audit the trust level and the home fleet, each unless None. Returns the new row."""
    if trust is not None:
        levels = {"old_trust_level": agent.trust_level, "new_trust_level": trust}
        audit(connection, access, "agent_trust_update", "agent", agent.agent_id, **levels)
        agent = change(connection, agent, trust_level=trust)
    if fleet_id is not None:
        fleets = {"old_fleet_id": agent.fleet_id or None, "new_fleet_id": fleet_id or None}
        audit(connection, access, "agent_fleet_update", "agent", agent.agent_id, **fleets)
        agent = change(connection, agent, fleet_id=fleet_id, fleet_assigned=True)
    return agent
