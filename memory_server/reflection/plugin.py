"""Registers reflection, its jobs and the review queue."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from typer import Typer

    from memory_server.operation import Operation
    from memory_server.proposals import Accept


@hookimpl
def memdock_operations() -> "list[Operation]":
    from memory_server.operation import operations_in
    from memory_server.proposals import operations as proposals
    from memory_server.proposals import tool

    return operations_in(proposals, tool)


@hookimpl
def memdock_proposal_kinds() -> "dict[str, Accept]":
    from memory_server.proposals.remember import remember

    return {"remember": remember}


@hookimpl
def memdock_commands(cli: "Typer") -> None:
    from memory_server.cli import review

    cli.add_typer(review.commands, name="review")
