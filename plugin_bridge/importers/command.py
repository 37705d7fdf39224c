"""`memdock import`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memory_server.api import SetupError, one_line
from memory_server.api.cli import open_database, options

if TYPE_CHECKING:
    from memory_server.api.importing import Job

_NAMESPACES_SHOWN = 20
_BATCHES_PER_LINE = 20  # of progress in a log: 10,000 records, or 20 MB of text


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path), required=False)
@options.namespace
@options.tenant
@click.option("--agent", help="Who writes, and reads private notes.")
@click.option("--as", "kind", help="The kind of source.")
@click.option("--owner", multiple=True, help="You: as telegram:123, or a mem0 user id.")
@click.option("--assume-owner", is_flag=True, help="OpenClaw: turns with no sender are yours.")
@click.option("--dry-run", is_flag=True, help="Count, and change nothing.")
@click.option("--undo", metavar="RUN", help="Take a run back.")
@click.option("--runs", is_flag=True, help="List the runs so far.")
def import_(
    path: Path | None,
    namespace: str | None,
    tenant: str,
    agent: str | None,
    kind: str | None,
    owner: tuple[str, ...],
    assume_owner: bool,
    dry_run: bool,
    undo: str | None,
    runs: bool,
) -> None:
    """Bring in chats, coding sessions, notes, another program's memory or an export."""
    from memory_server.api import importing, iso_time

    if [bool(path), bool(undo), runs].count(True) != 1:
        raise SetupError("Give one of PATH, --undo RUN and --runs")
    os.umask(0o077)
    if path:
        job = importing.Job(path.resolve(), print, tenant or "default", namespace, agent)
        job.owners, job.assume_owner = owner, assume_owner
        run_import(job, kind, dry_run=dry_run)
    elif undo:
        removed, reverted = importing.undo(open_database(), undo, dry_run=dry_run)
        print(f"{'Dry run: ' if dry_run else ''}{removed:,} removed, {reverted:,} changed back")
    else:
        for run in importing.list_runs(open_database()):
            started, counts = str(iso_time(run.started_at))[:19], f"+{run.added} ~{run.updated}"
            print(run.id, f"{started}Z", run.state, run.kind, counts, one_line(run.path), sep="  ")


def run_import(job: "Job", kind: str | None, *, dry_run: bool) -> None:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    from memory_server.api.importing import Run, write
    from plugin_bridge.importers.sources import READERS, detect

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
        for batches, size in enumerate(write(run, READERS[kind](job)), 1):
            bar.advance(task, size)
            if not console.is_terminal and batches % _BATCHES_PER_LINE == 0:
                job.tell(f"{bar.tasks[0].completed:,} records read")

    counts = {"added": 0, **+run.counts} | ({"unreadable": job.unread} if job.unread else {})
    summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"{'Dry run: ' if dry_run else ''}{kind}: {summary}")
    for name, count in run.namespaces.most_common(_NAMESPACES_SHOWN):
        print(f"{count:>10,}  in {one_line(name)}")
    if any(name.endswith("session:unattributed") for name in run.namespaces):
        print("Some turns name no sender. If all are yours, import with --assume-owner instead.")
    if run.recorded:
        print(f"To take it back: memdock import --undo {run.id}")
    if job.unread:
        raise SystemExit(1)
