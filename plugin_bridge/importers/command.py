"""`memdock import`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memory_server.cli.common import Namespace, one_line, open_database
from memory_server.errors import SetupError

if TYPE_CHECKING:
    from plugin_bridge.importers.items import Job

_NAMESPACES_SHOWN = 20


def import_(
    path: Annotated[Path | None, typer.Argument(exists=True, help="A file or folder.")] = None,
    namespace: Namespace = None,
    tenant: Annotated[str | None, typer.Option(help="[default: default]")] = None,
    agent: Annotated[str | None, typer.Option(help="Who writes, and reads private notes.")] = None,
    kind: Annotated[str | None, typer.Option("--as", help="The kind of source.")] = None,
    owner: Annotated[list[str] | None, typer.Option(help="OpenClaw: you, as telegram:123.")] = None,
    assume_owner: Annotated[
        bool, typer.Option("--assume-owner", help="OpenClaw: turns with no sender are yours.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and change nothing.")] = False,
    undo: Annotated[str | None, typer.Option(metavar="RUN", help="Take a run back.")] = None,
    runs: Annotated[bool, typer.Option("--runs", help="List the runs so far.")] = False,
) -> None:
    """Bring in OpenClaw, MemCraft, Co-Engram, Claude Code, Markdown, JSONL or an export."""
    from memory_server.records import iso_time
    from plugin_bridge.importers import history
    from plugin_bridge.importers.items import Job

    if [bool(path), bool(undo), runs].count(True) != 1:
        raise SetupError("Give one of PATH, --undo RUN and --runs")
    os.umask(0o077)
    if path:
        job = Job(path.resolve(), print, tenant or "default", namespace, agent)
        job.owners, job.assume_owner = tuple(owner or ()), assume_owner
        _run(job, kind, dry_run=dry_run)
    elif undo:
        removed, reverted = history.undo(open_database(), undo, dry_run=dry_run)
        print(f"{'Dry run: ' * dry_run}{removed:,} removed, {reverted:,} changed back")
    else:
        for run in history.list_runs(open_database()):
            started, counts = str(iso_time(run.started_at))[:19], f"+{run.added} ~{run.updated}"
            print(run.id, f"{started}Z", run.state, run.kind, counts, one_line(run.path), sep="  ")


def _run(job: "Job", kind: str | None, *, dry_run: bool) -> None:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    from plugin_bridge.importers.run import Run
    from plugin_bridge.importers.sources import READERS, detect
    from plugin_bridge.importers.writer import BATCH_ITEMS, write

    console = Console(stderr=True)
    job.tell = lambda message: console.out(one_line(message), highlight=False)
    kind = kind or detect(job)
    if kind not in READERS:
        raise SetupError(f"--as must be one of {', '.join(READERS)}")
    if kind == "memdock" and (job.namespace or job.agent_id or job.tenant != "default"):
        raise SetupError("An export keeps its own tenants, namespaces and agents")
    run = Run(open_database(), job, kind, dry_run=dry_run)
    columns = (SpinnerColumn(), "{task.completed:,} records read", TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(kind, total=None)
        for number, size in enumerate(write(run, READERS[kind](job)), 1):
            bar.advance(task, size)
            if not console.is_terminal and number % (10_000 // BATCH_ITEMS) == 0:
                job.tell(f"{bar.tasks[0].completed:,} records read")

    counts = {"added": 0, **+run.counts} | ({"unreadable": job.unread} if job.unread else {})
    print(
        f"{'Dry run: ' * dry_run}{kind}:", ", ".join(f"{n:,} {what}" for what, n in counts.items())
    )
    for name, count in run.namespaces.most_common(_NAMESPACES_SHOWN):
        print(f"{count:>10,}  in {one_line(name)}")
    if any(name.endswith("session:unattributed") for name in run.namespaces):
        print("Some turns name no sender. If all are yours, import with --assume-owner instead.")
    if run.recorded:
        print(f"To take it back: memdock import --undo {run.id}")
    if job.unread:
        raise typer.Exit(1)
