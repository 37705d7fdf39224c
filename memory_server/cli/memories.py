"""`memdock store`, `search`, `list` and `forget`."""

import sys
from typing import Annotated, Any

import typer

from memory_server.cli.client import connect
from memory_server.cli.common import AsJson, Namespace, Tenant, one_line, print_json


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
    ids: Annotated[list[str], typer.Argument(help="Ids, as `search` and `list` show them.")],
    namespace: Namespace = None,
    tenant: Tenant = "default",
) -> None:
    """Take memories out of every answer."""
    with connect() as client:
        for memory_id in ids:
            result = client.run("forget", id=memory_id, namespace=namespace, tenant_id=tenant)
            print(f"Forgot {result['id']}")


def _line(item: dict[str, Any], width: int | None) -> str:
    author = item["speaker"] or item.get("role")
    text = one_line(f"{author}: {item['content']}" if author else item["content"], width)
    return "  ".join(filter(None, (item["id"], (item["timestamp"] or "")[:10], text)))
