"""The queue of commands, and their results."""

import time
import uuid
from importlib.metadata import version
from typing import Annotated, Any, Literal

import orjson
from pydantic import ConfigDict, Field
from sqlalchemy import delete, func, insert, or_, select, update

from memory_server.api import (
    Arguments,
    Caller,
    Conflict,
    Host,
    Name,
    NotFound,
    OptionalName,
    TooLarge,
    audit,
    iso_time,
    operation,
    validate,
)
from plugin_bridge.fleet.tables import node_commands as commands, nodes
from plugin_bridge.openclaw.bundle import PLUGIN_ID, bundle_hash, plugin_files

OPEN = ("pending", "acked")
VERSION = version("memdock")
_DAY = 86_400
_KEPT_SECONDS = 30 * _DAY
_MAX_RESULT_BYTES = 256 * 1024


class Payload(Arguments):
    """Unknown fields are refused, so that a command never carries code."""

    model_config = ConfigDict(extra="forbid")


class Education(Payload):
    prompt: str = Field(max_length=65_536)
    agent_ids: Annotated[list[Name], Field(max_length=500)] | None = None
    force: bool | None = None


class Deployment(Payload):
    target_version: OptionalName = None


_PAYLOADS: dict[str, type[Payload]] = {
    "ping": Payload,
    "restart": Payload,
    "educate": Education,
    "deploy": Deployment,
}


class QueueRequest(Arguments):
    node_id: Name
    """The node's id or name."""
    command: Literal["ping", "educate", "restart", "deploy"]
    payload: dict[str, Any] | None = None
    expires_in: float = Field(3600, gt=0, le=_DAY)
    """Seconds after which it is no longer delivered."""


@operation("POST /api/v1/fleet/commands", status=201)
def command_queue(host: Host, caller: Caller, request: QueueRequest) -> dict[str, str]:
    """Queue a command for a gateway's next heartbeat."""
    access = host.access(caller)
    access.require_operator("queue a command")
    given = validate(_PAYLOADS[request.command], request.payload or {})
    payload = given.model_dump(exclude_none=True)
    named = or_(nodes.c.id == request.node_id, nodes.c.node_name == request.node_id)
    found = host.database.read(select(nodes).where(nodes.c.tenant == caller.tenant, named))
    if not found:
        raise NotFound("No node has that id or name")
    node = found[0]
    if not node.report.get("has_key", True):
        raise Conflict(
            "This node has no key, and commands are signed with one. "
            "Give its plugin a key from `memdock keys create`"
        )
    if request.command == "deploy":
        if node.report["plugin_name"] != PLUGIN_ID:
            raise Conflict("This node runs another plugin, which this server cannot deploy")
        if payload.get("target_version", VERSION) != VERSION:
            raise Conflict(f"This server deploys only its own plugin, version {VERSION}")
        payload = {"target_version": VERSION, "sha256": bundle_hash(plugin_files())}
    now, command_id = time.time(), str(uuid.uuid4())
    row = {
        "id": command_id,
        "tenant": caller.tenant,
        "node_id": node.id,
        "command": request.command,
        "payload": payload,
        "status": "pending",
        "created_at": now,
        "expires_at": now + request.expires_in,
    }
    old = (commands.c.node_id == node.id, commands.c.created_at < now - _KEPT_SECONDS)
    with host.database.write() as connection:
        connection.execute(delete(commands).where(*old))
        connection.execute(insert(commands), row)
        detail = {"name": node.node_name, "command_id": command_id}
        audit(connection, access, request.command, "node", node.id, **detail)
    return {"id": command_id, "status": "pending"}


class ListRequest(Arguments):
    node_id: OptionalName = None
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=2**31)


@operation("GET /api/v1/fleet/commands")
def command_list(host: Host, caller: Caller, request: ListRequest) -> list[dict[str, Any]]:
    """The newest commands, with their state and result."""
    return list(browse_commands.logic(host, caller, request)["commands"])


@operation()
def browse_commands(host: Host, caller: Caller, request: ListRequest) -> dict[str, Any]:
    """`command_list`, with how many there are in all."""
    host.access(caller).require_operator("list commands")
    found = select(commands).where(commands.c.tenant == caller.tenant)
    if request.node_id:
        found = found.where(commands.c.node_id == request.node_id)
    listed = []
    newest = found.order_by(commands.c.created_at.desc())
    for row in host.database.read(newest.limit(request.limit).offset(request.offset)):
        shown = {k: iso_time(v) if k.endswith("_at") else v for k, v in row._asdict().items()}
        if row.status in OPEN and row.expires_at < time.time():
            shown["status"] = "expired"
        listed.append(shown)
    [(total,)] = host.database.read(select(func.count()).select_from(found.subquery()))
    return {"commands": listed, "total": total}


class ResultRequest(Arguments):
    id: Name
    status: Literal["done", "failed", "rejected"]
    result: dict[str, Any] | None = None


@operation("POST /api/v1/fleet/commands/{id}/result")
def command_result(host: Host, caller: Caller, request: ResultRequest) -> dict[str, bool]:
    """Report how a command ended. The first report stands."""
    host.access(caller).require_operator("report a command's result")
    if len(orjson.dumps(request.result)) > _MAX_RESULT_BYTES:
        raise TooLarge(f"result: larger than {_MAX_RESULT_BYTES // 1024} KiB")
    named = (commands.c.tenant == caller.tenant, commands.c.id == request.id)
    ended = {"status": request.status, "result": request.result, "completed_at": time.time()}
    with host.database.write() as connection:
        if not connection.scalar(select(commands.c.id).where(*named)):
            raise NotFound("No command has that id")
        connection.execute(update(commands).where(*named, commands.c.status.in_(OPEN)), ended)
    return {"ok": True}
