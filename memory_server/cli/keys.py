"""`memdock keys`. These open the ledger directly, which is safe beside a running server."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from memory_server.cli.common import AsJson, Tenant, one_line, open_database, print_json
from memory_server.errors import BadRequest

if TYPE_CHECKING:
    from memory_server.access.caller import KeyKind
    from memory_server.access.keys import Keys

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


def register(cli: typer.Typer) -> None:
    cli.add_typer(commands, name="keys")


def _keys() -> "Keys":
    from memory_server.access.keys import Keys

    return Keys(open_database())


@commands.command()
def create(
    tenant: Tenant = "default",
    agent: Annotated[str | None, typer.Option(help="Bind the key to this agent.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Tie the key to this namespace.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It cannot write.")] = False,
    admin: Annotated[bool, typer.Option("--admin", help="It reaches every tenant.")] = False,
    label: Annotated[str | None, typer.Option(help="A note on what it is for.")] = None,
) -> None:
    """Print a new key, which is shown only this once."""
    if admin and read_only:
        raise BadRequest("A key is either --admin or --read-only")
    usual: KeyKind = "agent" if agent else "tenant"
    kind: KeyKind = "admin" if admin else "read_only" if read_only else usual
    keys = _keys()
    first = not keys.any_made()
    print(keys.create(tenant, kind, agent, namespace, label))
    if first:
        print("From now on requests need a key, unless MEMORY_AUTH=local.", file=sys.stderr)


@commands.command("list")
def list_keys(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the keys by their prefixes."""
    keys = _keys().describe(tenant)
    if as_json:
        print_json(keys)
        return
    for key in keys:
        named = ("tenant", "agent_id", "namespace", "label")
        details = "  ".join(f"{name}={one_line(key[name])}" for name in named if key[name])
        print(f"{key['prefix']}  {'revoked' if key['revoked_at'] else key['kind']:9}  {details}")


@commands.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's prefix or id.")]) -> None:
    """Stop a key from working, at once."""
    _keys().revoke(key)
    print("Revoked.")
