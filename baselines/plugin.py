"""Registers the built-in stores and the benchmark."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from typer import Typer


@hookimpl
def memdock_stores() -> dict[str, str]:
    return {"hybrid_memory": "baselines.hybrid_memory:HybridMemory"}


@hookimpl
def memdock_commands(cli: "Typer") -> None:
    from baselines.bench import commands

    commands.register(cli)
