"""Registers what faces other programs."""

from typing import TYPE_CHECKING

from memory_server.api import hookimpl

if TYPE_CHECKING:
    from sqlalchemy import Table
    from starlette.routing import BaseRoute

    from memory_server.api import Access, Host, Operation


@hookimpl
def memdock_commands() -> dict[str, str]:
    return {
        "setup": "plugin_bridge.setup.commands:setup",
        "hook": "plugin_bridge.hooks.command:hook",
        "import": "plugin_bridge.importers.command:import_",
    }


@hookimpl
def memdock_operations() -> "list[Operation]":
    from memory_server.api import operations_in
    from plugin_bridge import claw_reflect, ponder
    from plugin_bridge.caura import documents, interview, memories, status
    from plugin_bridge.fleet import commands, nodes
    from plugin_bridge.openclaw import operations

    caura = (memories, documents, interview, status)
    return operations_in(operations, nodes, commands, ponder, claw_reflect, *caura)


@hookimpl
def memdock_routes() -> "list[BaseRoute]":
    from plugin_bridge.everme import routes
    from plugin_bridge.fleet import heartbeat

    return [*heartbeat.ROUTES, *routes.ROUTES]


@hookimpl
def memdock_purging(host: "Host", access: "Access") -> None:
    from plugin_bridge.hooks.purging import take_in_turns

    take_in_turns(host, access)


@hookimpl
def memdock_doctor() -> dict[str, str]:
    from plugin_bridge.openclaw.doctor import problems
    from plugin_bridge.openclaw.host_config import OpenClaw

    host = OpenClaw()
    return problems(host) if host.config_file.exists() else {}


@hookimpl
def memdock_tables() -> "list[Table]":
    from plugin_bridge.fleet.tables import node_commands, nodes

    return [node_commands, nodes]
