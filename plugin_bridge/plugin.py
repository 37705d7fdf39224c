"""Registers what faces other programs."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from typer import Typer

    from memory_server.operation import Operation


@hookimpl
def memdock_commands(cli: "Typer") -> None:
    from plugin_bridge.setup import setup

    cli.add_typer(setup, name="setup")


@hookimpl(specname="memdock_operations")
def memdock_operations_of_caura() -> "list[Operation]":
    from plugin_bridge.caura.catalog import OPERATIONS

    return OPERATIONS
