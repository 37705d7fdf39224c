"""`memdock review`."""

from typing import Annotated, Any

import typer

from memory_server.cli.client import connect
from memory_server.cli.common import AsJson, Namespace, Tenant, one_line, print_json

commands = typer.Typer(help="List, accept and dismiss proposals.")

Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="The proposal.")]
Source = Annotated[str | None, typer.Option(help="Every proposal from this source.")]
Agent = Annotated[str | None, typer.Option(help="Act as this agent.")]


@commands.callback(invoke_without_command=True)
def review(
    context: typer.Context,
    source: Source = None,
    namespace: Namespace = None,
    tenant: Tenant = "default",
    agent: Agent = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        list_proposals(source, namespace, tenant, agent, as_json)
    elif (source, namespace, tenant, agent) != (None, None, "default", None):
        raise typer.BadParameter(f"options go after `{context.invoked_subcommand}`")


@commands.command("list")
def list_proposals(
    source: Source = None,
    namespace: Namespace = None,
    tenant: Tenant = "default",
    agent: Agent = None,
    as_json: AsJson = False,
) -> None:
    """Show what waits."""
    listed = _run("list_proposals", namespace, tenant, agent, source=source, limit=200)
    if as_json:
        print_json(listed)
        return
    for proposal in listed["proposals"]:
        print(f"{proposal['id']}  {one_line(proposal['source'])}  {one_line(proposal['title'])}")
        if proposal["content"]:
            print(f"    {one_line(proposal['content'], 300)}")
        for memory in proposal["memories"]:
            print(f"    [{memory['timestamp'][:10]}] {one_line(memory['content'], 200)}")
        if proposal["choices"]:
            print(f"    --choice {' | '.join(proposal['choices'])}")
    print(f"{listed['total']} waiting.")


@commands.command()
def accept(
    proposal: Id = None,
    source: Source = None,
    choice: Annotated[str | None, typer.Option(help="One of the proposal's choices.")] = None,
    content: Annotated[str | None, typer.Option(help="Record this text instead.")] = None,
    namespace: Namespace = None,
    tenant: Tenant = "default",
    agent: Agent = None,
) -> None:
    """Do what a proposal suggests."""
    values = {"id": proposal, "source": source, "choice": choice, "content": content}
    _report("Accepted", _run("accept_proposal", namespace, tenant, agent, **values))


@commands.command()
def dismiss(
    proposal: Id = None,
    source: Source = None,
    days: Annotated[float | None, typer.Option(help="Ask again after this long.")] = None,
    namespace: Namespace = None,
    tenant: Tenant = "default",
    agent: Agent = None,
) -> None:
    """Turn a proposal down."""
    values = {"id": proposal, "source": source, "days": days}
    _report("Dismissed", _run("dismiss_proposal", namespace, tenant, agent, **values))


def _run(name: str, namespace: str | None, tenant: str, agent: str | None, **values: Any) -> Any:
    with connect() as client:
        return client.run(name, namespace=namespace, tenant_id=tenant, agent_id=agent, **values)


def _report(verb: str, result: Any) -> None:
    print(f"{verb} {len(result['decided'])}.")
    for proposal, why in result["left"].items():
        print(f"{proposal} still waits: {why}")
    if result["left"]:
        raise typer.Exit(1)
