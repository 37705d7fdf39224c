"""`memdock migrate`."""

from typing import Annotated

import typer

from memory_server.errors import SetupError


def register(cli: typer.Typer) -> None:
    cli.command()(migrate)


def migrate(
    to: Annotated[
        str, typer.Option(help="An empty database: postgresql://user:password@host/name")
    ],
) -> None:
    """Copy the SQLite ledger to PostgreSQL, and verify the copy."""
    from filelock import Timeout

    from memory_server.environment import data_dir
    from memory_server.ledger import Database
    from memory_server.ledger.move import copy_ledger
    from memory_server.presence import folder_lock

    folder = data_dir()
    if not (folder / "ledger.sqlite").exists():
        raise SetupError(f"There is no SQLite ledger in {folder}")
    try:
        with folder_lock(folder).acquire(timeout=1):
            copy_ledger(Database(folder), Database(folder, to), _report)
    except Timeout:
        raise SetupError("Stop the server first, so that no write is left behind") from None
    print("Copied and verified. Set MEMORY_DATABASE_URL to that URL before you start the server.")
    print(f"{folder / 'ledger.sqlite'} is unchanged. Delete it when you no longer need it.")


def _report(table: str, rows: int) -> None:
    if rows:
        print(f"{rows:>10,}  {table}", flush=True)
