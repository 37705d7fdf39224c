"""`memdock store`, `search`, `list` and `forget`."""

import sys
from typing import Annotated, Any

import typer

from memory_server.cli.client import connect
from memory_server.cli.common import AsJson, Namespace, Tenant, one_line, print_json
from memory_server.errors import BadRequest


def register(cli: typer.Typer) -> None:
    cli.command()(store)
    cli.command()(search)
    cli.command("list")(list_memories)
    cli.command()(forget)


def store(
    text: Annotated[str, typer.Argument(help="The text, or - for standard input.")],
    namespace: Namespace = None,
    speaker: Annotated[str | None, typer.Option(help="Who said it.")] = None,
    at: Annotated[str | None, typer.Option(help="When, in ISO 8601.")] = None,
    session: Annotated[str | None, typer.Option(help="The conversation it is part of.")] = None,
    tenant: Tenant = "default",
) -> None:
    """Remember a text, and print its id."""
    message = {
        "content": sys.stdin.read() if text == "-" else text,
        "name": speaker,
        "timestamp": at,
    }
    with connect(needs_model=True) as client:
        result = client.run(
            "store",
            messages=[message],
            namespace=namespace,
            session_id=session,
            trigger="cli",
            tenant_id=tenant,
        )
    if result["stored"]:
        print(result["id"])
    elif result["reason"] == "duplicate_memory":
        print("Already stored.", file=sys.stderr)
    else:
        sys.exit("memdock: there is nothing to store in that text")


def search(
    query: str,
    namespace: Namespace = None,
    top_k: Annotated[int | None, typer.Option("--top-k", "-k", help="Most results.")] = None,
    valid_at: Annotated[str | None, typer.Option(help="What held at this time.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each result's signals.")] = False,
    as_json: AsJson = False,
    tenant: Tenant = "default",
) -> None:
    """Find memories, best first."""
    with connect(needs_model=True) as client:
        result = client.run(
            "retrieve",
            query=query,
            namespace=namespace,
            top_k=top_k,
            valid_at=valid_at,
            explain=explain,
            tenant_id=tenant,
        )
    if as_json:
        print_json(result)
        return
    if reason := result.get("fallback_reason"):
        print(f"From the host index: {reason}", file=sys.stderr)
    for item in result["items"]:
        print(f"{item['score']:.2f}  {_line(item, None)}")
        if signals := item.get("signals"):
            print("      " + ", ".join(f"{name} {value:.2f}" for name, value in signals.items()))
    if not result["items"]:
        print("Nothing found.", file=sys.stderr)


def list_memories(
    namespace: Namespace = None,
    limit: Annotated[int, typer.Option(help="Most memories.")] = 20,
    as_json: AsJson = False,
    tenant: Tenant = "default",
) -> None:
    """Show the newest memories."""
    with connect() as client:
        result = client.run("list_memories", namespace=namespace, limit=limit, tenant_id=tenant)
    if as_json:
        print_json(result)
        return
    for item in result["items"]:
        print(_line(item, 160))
    if not result["items"]:
        print("This namespace holds no memories.", file=sys.stderr)


def forget(
    ids: Annotated[
        list[str] | None, typer.Argument(help="As `search` and `list` show them.")
    ] = None,
    namespace: Namespace = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Erase from every file, for good.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="The whole namespace.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before --all.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Take memories out of every answer."""
    if everything == bool(ids) or (everything and not (purge and namespace)):
        raise BadRequest("Give ids, or erase a namespace with --all --purge --namespace NAME")
    if everything and not yes:
        typer.confirm(f"Erase everything in {namespace!r} for good?", abort=True)
    place = {"namespace": namespace, "tenant_id": tenant}
    with connect() as client:
        if purge:
            result = client.run("purge", ids=ids or [], everything=everything, **place)
            print(f"Erased {result['purged']} for good.")
        else:
            for memory_id in ids or ():
                print(f"Forgot {client.run('forget', id=memory_id, **place)['id']}")


def _line(item: dict[str, Any], width: int | None) -> str:
    author = item["speaker"] or item.get("role")
    text = one_line(f"{author}: {item['content']}" if author else item["content"], width)
    return "  ".join(filter(None, (item["id"], (item["timestamp"] or "")[:10], text)))
