"""`memdock setup openclaw`."""

from pathlib import Path
from typing import Annotated

import typer

from plugin_bridge.setup.plan import DryRun, Undo, Yes, carry_out


def openclaw(
    owner: Annotated[
        list[str] | None,
        typer.Option(help="Your sender id, such as telegram:123456. Repeat it for each channel."),
    ] = None,
    context_engine: Annotated[
        bool | None, typer.Option(help="Take OpenClaw's context-engine slot.")
    ] = None,
    memory_slot: Annotated[bool | None, typer.Option(help="Take OpenClaw's memory slot.")] = None,
    borrow_model: Annotated[
        bool | None, typer.Option(help="Use the gateway's model as the server's LLM.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Use this server instead of a local one.")] = None,
    key_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Holds that server's key.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    undo: Undo = False,
) -> None:
    """Give an OpenClaw gateway memory. Options that are left out stay as they are."""
    from plugin_bridge.openclaw.host_config import OpenClaw, find_program
    from plugin_bridge.openclaw.install import Choices, Installation
    from plugin_bridge.openclaw.smoke import smoke_test

    find_program()
    if undo:
        if carry_out(Installation(OpenClaw()).undo_plan(), yes=yes, dry_run=dry_run):
            print("OpenClaw is disconnected. The memories stay.")
        return
    choices = Choices(owner, context_engine, memory_slot, borrow_model, url, key_file)
    installation = Installation(OpenClaw(), choices)
    changed = carry_out(installation.plan(), yes=yes, dry_run=dry_run)
    if dry_run:
        return
    notes = installation.notes()
    smoke_test(OpenClaw())
    print("Checked: the configuration is valid, the plugin loads, and a test turn is recalled.")
    if changed:
        notes.append("If the gateway is running, restart it: openclaw gateway restart")
    for note in notes:
        print(note)
