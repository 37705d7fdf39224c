"""`memdock store`, `search`, `list` and `forget`."""

import sys
from typing import Any

import click

from memory_server.cli import options
from memory_server.cli.client import connect
from memory_server.cli.options import print_json
from memory_server.core.errors import BadRequest
from memory_server.text.display import one_line


@click.command()
@click.argument("text", help="The text, or - for standard input.")
@options.namespace
@click.option("--speaker", help="Who said it.")
@click.option("--at", help="When, in ISO 8601.")
@click.option("--session", help="The conversation it is part of.")
@options.tenant
def store(
    text: str,
    namespace: str | None,
    speaker: str | None,
    at: str | None,
    session: str | None,
    tenant: str,
) -> None:
    """Remember a text, and print its id."""
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
    except UnicodeDecodeError:
        raise BadRequest("Standard input is not UTF-8 text; save it as UTF-8") from None
    message = {"content": text, "name": speaker, "timestamp": at}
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


@click.command()
@click.argument("query")
@options.namespace
@options.top_k
@click.option("--valid-at", help="What held at this time.")
@click.option("--explain", is_flag=True, help="Show each result's signals.")
@options.as_json
@options.tenant
def search(as_json: bool, tenant: str, **asked: Any) -> None:
    """Find memories, best first."""
    with connect(needs_model=True) as client:
        result = client.run("retrieve", tenant_id=tenant, **asked)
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


@click.command("list")
@options.namespace
@click.option("--limit", default=20, help="Most memories.")
@options.as_json
@options.tenant
def list_memories(namespace: str | None, limit: int, as_json: bool, tenant: str) -> None:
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


@click.command()
@click.argument("ids", nargs=-1, help="As `search` and `list` show them.")
@options.namespace
@click.option("--purge", is_flag=True, help="Erase from every file, for good.")
@click.option("--all", "everything", is_flag=True, help="The whole namespace.")
@click.option("--allow-resend", is_flag=True, help="After --all, take the same messages again.")
@click.option("--dry-run", is_flag=True, help="With --purge, only show what it would erase.")
@click.option("--yes", is_flag=True, help="Do not ask before --all.")
@options.tenant
def forget(
    ids: tuple[str, ...],
    namespace: str | None,
    purge: bool,
    everything: bool,
    allow_resend: bool,
    dry_run: bool,
    yes: bool,
    tenant: str,
) -> None:
    """Take memories out of every answer."""
    if everything == bool(ids) or (everything and not (purge and namespace)):
        raise BadRequest("Give ids, or erase a namespace with --all --purge --namespace NAME")
    if dry_run and not purge:
        raise BadRequest("--dry-run goes only with --purge")
    if everything and not (yes or dry_run):
        click.confirm(f"Erase everything in {namespace!r} for good?", abort=True)
    place = {"namespace": namespace, "tenant_id": tenant}
    with connect() as client:
        if purge:
            scope = {"ids": ids, "everything": everything, "allow_resend": allow_resend}
            result = client.run("purge", **scope, **place, dry_run=dry_run)
            verb = "Would erase" if dry_run else "Erased"
            unlisted = result["purged"] if everything else 0
            print(f"{verb} {unlisted + len(result['erased'])} for good.")
            for memory_id in result["erased"]:
                text = one_line(result["texts"][memory_id], None) if dry_run else ""
                print(f"  {memory_id}  {text}".rstrip())
            _tell_of_repeats(result, "May repeat it, so hidden but not erased")
            if everything and not (allow_resend or dry_run):
                print("To import or send the same again, repeat this with --allow-resend.")
        else:
            for memory_id in ids:
                result = client.run("forget", id=memory_id, **place)
                print(f"Forgot {result['id']}")
                _tell_of_repeats(result, "Repeats it, so hidden too")


def _tell_of_repeats(result: dict[str, Any], withheld: str) -> None:
    for field, label in (("withheld", withheld), ("still_said_in", "Also says it, and stays")):
        for memory_id in result[field]:
            project = result.get("namespaces", {}).get(memory_id)
            print(f"{label}: {memory_id}" + (f" (in {project})" if project else ""))


def _line(item: dict[str, Any], width: int | None) -> str:
    author = item["speaker"] or item.get("role")
    text = one_line(f"{author}: {item['content']}" if author else item["content"], width)
    return "  ".join(filter(None, (item["id"], (item["timestamp"] or "")[:10], text)))
