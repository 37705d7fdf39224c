"""Options and output that commands share."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from memory_server.ledger import Database

Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="[default: default]")]
Tenant = Annotated[str, typer.Option(help="The tenant.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def one_line(text: str, width: int | None = None) -> str:
    """Stored text without the control characters that a terminal would obey."""
    line = " ".join(_CONTROL.sub(" ", text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def open_database() -> "Database":
    """The ledger's database, which is safe to use beside a running server."""
    from memory_server.ledger import Database
    from memory_server.settings import Settings

    settings = Settings.load()
    return Database(settings.data_dir, settings.database_url)


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))
