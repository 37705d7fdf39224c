"""Options and output that commands share."""

import json
import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from memory_server.ledger import Database

namespace_option = click.option("--namespace", "-n", help="[default: default]")
tenant_option = click.option("--tenant", default="default", help="The tenant.")
agent_option = click.option("--agent", help="Act as this agent.")
top_k_option = click.option("--top-k", "-k", type=int, help="Most results.")
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the whole result as JSON."
)
PATH = click.Path(path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

Function = Callable[..., None]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def options(*each: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Several options as one decorator."""
    return lambda function: reduce(lambda built, add: add(built), reversed(each), function)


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
