"""Making, listing, revoking and checking keys over HTTP."""

from pydantic import Field

from memory_server.access import Caller
from memory_server.access.agents import register
from memory_server.access.caller import KeyKind
from memory_server.access.keys import PREFIX_CHARS
from memory_server.access.rules import RESTRICTED, STANDARD
from memory_server.core.errors import Forbidden, NotFound, Unauthorized
from memory_server.core.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.operation import Arguments, operation
from memory_server.operations.admin.agents import change_agent
from memory_server.operations.memories.shapes import Json

# The first key locks every keyless client out, so no client makes it in passing.
_FIRST_KEY = "A caller without a key cannot make one; use `memdock keys create`"


def _keyless(caller: Caller) -> bool:
    return caller.kind == "tenant" and caller.key_id is None


def _issued(caller: Caller, key: str, agent_id: str | None) -> Json:
    whose = {"tenant_id": caller.tenant, "agent_id": agent_id}
    return {"raw_key": key, "key_prefix": key[:PREFIX_CHARS], **whose}


class CreateRequest(Arguments):
    kind: KeyKind | None = None
    """`agent` if an agent is named, else `tenant`."""
    agent_id: Name | None = None
    namespace: Name | None = None
    label: OptionalName = None


@operation("POST /keys", status=201)
def key_create(host: Host, caller: Caller, request: CreateRequest) -> Json:
    """Make a key for this tenant. It is shown only this once."""
    host.access(caller).require_operator("make keys")
    if _keyless(caller):
        raise Forbidden(_FIRST_KEY)
    kind = request.kind or ("agent" if request.agent_id else "tenant")
    if kind == "admin" and caller.kind == "tenant":
        raise Forbidden("Only an admin key makes another")
    key = host.keys.create(
        caller.tenant, kind, request.agent_id, request.namespace, request.label, by=caller
    )
    return _issued(caller, key, request.agent_id)


class ListRequest(Arguments):
    all_tenants: bool = False
    """For an admin key."""


@operation("GET /keys")
def key_list(host: Host, caller: Caller, request: ListRequest) -> list[Json]:
    """The tenant's keys, by their prefixes."""
    host.access(caller).require_operator("list keys")
    if caller.kind in ("owner", "admin"):
        return host.keys.describe(None if request.all_tenants else caller.tenant)
    if request.all_tenants:
        raise Forbidden("Only an admin key lists the keys of all tenants")
    return [key for key in host.keys.describe(caller.tenant) if key["kind"] != "admin"]


class RevokeRequest(Arguments):
    id: Name
    """The key's id or prefix."""


@operation("DELETE /keys/{id}")
def key_revoke(host: Host, caller: Caller, request: RevokeRequest) -> Json:
    """Stop a key from working, at once."""
    if not any(request.id in (key["id"], key["prefix"]) for key in key_list(host, caller, {})):
        raise NotFound("No key has that id or prefix")
    host.keys.revoke(request.id, caller.tenant, by=caller)
    return {"revoked": True}


class ProvisionRequest(Arguments):
    agent_id: Name
    label: OptionalName = None
    trust_level: int | None = Field(None, ge=0, le=3)
    fleet_id: OptionalName = None
    """Its home fleet. Without one, the agent's first write decides."""


@operation("POST /api/v1/admin/agent-keys/provision")
def key_provision(host: Host, caller: Caller, request: ProvisionRequest) -> Json:
    """Register an agent and make it a key, tied to the caller's namespace if it has one. An agent
    whose keys were all revoked comes back at trust level 0, unless `trust_level` is given."""
    if _keyless(caller):
        raise NotFound(_FIRST_KEY)  # on a 404, Caura's plugin goes on without agent keys
    if caller.kind not in ("owner", "admin", "tenant"):
        raise Forbidden("Only a tenant's key may make a key for an agent")
    access = host.access(caller)
    if request.trust_level is not None or request.fleet_id:
        access.require_operator("set an agent's trust level or home fleet")
    level = host.access(caller, agent_id=request.agent_id).trust
    trust = request.trust_level
    # Caura's plugin asks again after a 401, and if refused goes on with the tenant's key.
    if trust is None and host.keys.all_revoked(caller.tenant, request.agent_id):
        trust = RESTRICTED
    with host.database.write() as connection:
        agent = register(connection, caller.tenant, request.agent_id, min(level, STANDARD))
        agent = change_agent(connection, access, agent, trust, request.fleet_id)
    key = host.keys.create(
        caller.tenant, "agent", request.agent_id, caller.namespace, request.label, by=caller
    )
    return _issued(caller, key, request.agent_id) | {"trust_level": agent.trust_level}


class VerifyRequest(Arguments):
    key: str = Field("", max_length=1000)


@operation("POST /api/v1/auth/verify", public=True)
def key_verify(host: Host, caller: Caller, request: VerifyRequest) -> Json:
    """Say what a key stands for. While the server has no keys, any stands for the local user."""
    holder = host.keys.caller(request.key.strip()) if request.key else caller
    if holder is None and not host.keys.any_made():
        holder = caller
    if holder is None or holder.kind == "anonymous":
        raise Unauthorized("This key is unknown or revoked")
    bound = {"agent_id": holder.agent_id, "namespace": holder.namespace}
    return {"valid": True, "tenant_id": holder.tenant, "kind": holder.kind, **bound}
