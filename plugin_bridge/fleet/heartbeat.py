"""`POST /api/v1/fleet/heartbeat`. It has its own route, as it signs with the caller's raw key,
which the server does not keep."""

import hmac
import json
import time
from datetime import UTC, datetime
from typing import Any

from pydantic import Field
from sqlalchemy import select, update
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memory_server.api import Caller, Host, operation
from memory_server.api.web import handle, json_response, presented_key
from plugin_bridge.fleet.commands import OPEN
from plugin_bridge.fleet.nodes import Heartbeat, record_heartbeat
from plugin_bridge.fleet.tables import node_commands as commands
from plugin_bridge.openclaw.bundle import PLUGIN_ID

_COMMANDS_PER_BEAT = 20


def signed(command_id: str, command: str, payload: dict[str, Any], key: str) -> dict[str, Any]:
    """Sign a command. JavaScript serialises its text, lists and booleans the same way."""
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    text = f"{command_id}:{command}:{timestamp}:{body}"
    return {
        "id": command_id,
        "command": command,
        "payload": payload,
        "timestamp": timestamp,
        "signature": hmac.new(key.encode(), text.encode(), "sha256").hexdigest(),
    }


class SignedHeartbeat(Heartbeat):
    key: str = Field(exclude=True)


@operation()
def beat(host: Host, caller: Caller, request: SignedHeartbeat) -> dict[str, Any]:
    report, key = request, request.key
    host.access(caller).require_operator("send a heartbeat")
    now = time.time()
    # Only our own plugin remembers ids, so only it gets a command again.
    due = OPEN if report.plugin_name == PLUGIN_ID else ("pending",)
    with host.database.write() as connection:
        node_id = record_heartbeat(connection, caller.tenant, report, keyed=bool(key))
        waiting = select(commands).where(
            commands.c.node_id == node_id, commands.c.status.in_(due), commands.c.expires_at > now
        )
        oldest = waiting.order_by(commands.c.created_at).limit(_COMMANDS_PER_BEAT if key else 0)
        rows = connection.execute(oldest).all()
        sent = commands.c.id.in_([row.id for row in rows])
        connection.execute(update(commands).where(sent).values(status="acked", acked_at=now))
    for agent in report.agents or ():
        if isinstance(name := agent.get("agentId"), str) and 0 < len(name) <= 512:
            host.access(caller, agent_id=name).enrolled(report.fleet_id, writing=False)
    # The node's name is signed too, so that another node with the same key refuses the command.
    addressed = {"node_name": report.node_name}
    delivered = [signed(row.id, row.command, row.payload | addressed, key) for row in rows]
    return {"ok": True, "node_id": node_id, "commands": delivered}


async def _endpoint(request: Request) -> Response:
    def respond(caller: Caller, values: dict[str, Any]) -> Response:
        values["key"] = presented_key(request.headers)
        return json_response(beat(request.app.state.host, caller, values))

    return await handle(request, respond)


ROUTES = [Route("/api/v1/fleet/heartbeat", _endpoint, methods=["POST"])]
