"""`memdock mcp`, and the options that `memdock setup` hands on to it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from memory_server.cli.common import Namespace

Agent = Annotated[str | None, typer.Option(help="Act as this agent, whatever a tool call names.")]
OptionalTenant = Annotated[str | None, typer.Option(help="[default: the key's, or default]")]
Profile = Annotated[
    Literal["minimal", "standard", "full"] | None, typer.Option(help="The tools to list.")
]
Language = Annotated[Literal["en", "zh"] | None, typer.Option(help="Of the tool descriptions.")]
DataDir = Annotated[Path | None, typer.Option(help="Overrides MEMORY_DATA_DIR.")]
Key = Annotated[
    str | None, typer.Option(envvar="MEMDOCK_API_KEY", help="Have only the rights of this key.")
]


def mcp(
    namespace: Namespace = None,
    agent: Agent = None,
    tenant: OptionalTenant = None,
    key: Key = None,
    profile: Profile = None,
    language: Language = None,
    data_dir: DataDir = None,
) -> None:
    """Serve MCP on stdio, through the running server or a shared daemon."""
    from memory_server.mcp.link import Link, leave_project_folder
    from memory_server.mcp.stdio import Relay

    leave_project_folder(data_dir)
    given = {"namespace": namespace, "agent": agent, "profile": profile, "language": language}
    Relay(Link(key, tenant), {name: value for name, value in given.items() if value}).run()
