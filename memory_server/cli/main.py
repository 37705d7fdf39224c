"""The entry point, with the commands of every plugin."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from memory_server.environment import load_env_file
from memory_server.errors import MemdockError
from memory_server.hooks import load_plugins

# Editors run these inside any project, whose `.env` is not meant for the shared server.
_RUN_BY_EDITORS = ("mcp", "hook")


def _options(
    ctx: typer.Context,
    env_file: Annotated[
        Path | None, typer.Option(help="Read settings from this file instead of .env.")
    ] = None,
) -> None:
    """A local-first memory sidecar for AI agents."""
    if env_file or ctx.invoked_subcommand not in _RUN_BY_EDITORS:
        load_env_file(env_file)


def build_cli() -> typer.Typer:
    cli = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    load_plugins().hook.memdock_commands(cli=cli)
    return cli


def _env_file_first(arguments: list[str]) -> list[str]:
    """Let `--env-file` follow the command's name too."""
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.partition("=")[0] == "--env-file":
            end = index + (1 if "=" in argument else 2)
            return arguments[index:end] + arguments[:index] + arguments[end:]
    return arguments


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small; threads only spin
    try:
        build_cli()(_env_file_first(sys.argv[1:]), prog_name="memdock")
    except MemdockError as error:
        sys.exit(f"memdock: {error.message}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"memdock: {error.filename}: {error.strerror}")
