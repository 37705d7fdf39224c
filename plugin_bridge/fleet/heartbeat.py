"""`POST /api/v1/fleet/heartbeat`. It is no operation, because it signs with the caller's raw key,
which the server does not keep."""

import hmac
import json
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select, update
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memory_server.access import Caller
from memory_server.access.gate import for_tenant, presented_key
from memory_server.host import Host
from memory_server.http.endpoints import handle
from memory_server.http.wire import json_response
from memory_server.ledger.tables.fleet import node_commands as commands
from memory_server.operation import validate
from plugin_bridge.fleet.commands import OPEN
from plugin_bridge.fleet.nodes import Heartbeat, record_heartbeat
from plugin_bridge.openclaw.bundle import PLUGIN_ID

_COMMANDS_PER_BEAT = 20


def signed(command_id: str, command: str, payload: dict[str, Any], key: str) -> dict[str, Any]:
    """Payloads hold only text, lists and booleans, which JavaScript serialises the same way."""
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


def beat(host: Host, caller: Caller, report: Heartbeat, key: str) -> dict[str, Any]:
    host.access(caller).require_operator("send a heartbeat")
    now = time.time()
    # Only our own plugin remembers ids, so only it gets a command again.
    due = OPEN if report.plugin_name == PLUGIN_ID else ("pending",)
    with host.database.write() as connection:
        node_id = record_heartbeat(connection, caller.tenant, report)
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
        caller = for_tenant(caller, str(values.get("tenant_id") or ""))
        report, key = validate(Heartbeat, values), presented_key(request.headers)
        return json_response(beat(request.app.state.host, caller, report, key))

    return await handle(request, respond)


ROUTES = [Route("/api/v1/fleet/heartbeat", _endpoint, methods=["POST"])]
