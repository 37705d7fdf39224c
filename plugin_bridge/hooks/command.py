"""`memdock hook`."""

from contextlib import suppress
from pathlib import Path

import click

from memory_server.api.cli import (
    data_dir as chosen_folder,
    ensure_server,
    leave_project_folder,
    options,
)
from plugin_bridge.hooks import adapter
from plugin_bridge.hooks.events import EVENTS

_DELIVERY_SECONDS = 600


@click.command(hidden=True)
@click.argument("program", type=click.Choice([*EVENTS, "start", "deliver"]))
@options.scope
@options.link
def hook(program: str, data_dir: Path | None, **given: str | None) -> None:
    """Handle a program's hook event on standard input, or deliver the turns that wait.

    `start` starts a server first."""
    leave_project_folder(data_dir)
    chosen = {name: value for name, value in given.items() if value}
    chosen["data-dir"] = str(chosen_folder())
    if program in EVENTS:
        adapter.main(program, chosen)
        return
    server = adapter.connect(chosen, _DELIVERY_SECONDS)
    with suppress(TimeoutError):  # another process is at it
        try:
            if program == "start":
                ensure_server()
            server.be_courier()
        finally:
            server.outbox.redact()
