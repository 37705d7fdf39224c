"""Registers what faces other programs."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from typer import Typer


@hookimpl
def memdock_commands(cli: "Typer") -> None:
    from plugin_bridge.setup import setup

    cli.add_typer(setup, name="setup")
