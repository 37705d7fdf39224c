"""`memdock setup claude-code`, `codex` and `cursor`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from dotenv import dotenv_values

from memory_server.cli.common import Namespace
from memory_server.environment import data_dir
from memory_server.mcp.command import Agent, Language, OptionalTenant, Profile
from plugin_bridge.setup import setup
from plugin_bridge.setup.plan import DryRun, FileChange, Undo, Yes, carry_out

if TYPE_CHECKING:
    from plugin_bridge.setup.programs import Launch


@setup.command("claude-code")
def claude_code(
    ctx: typer.Context,
    capture: Annotated[
        bool | None, typer.Option(help="Store every turn, and recall for every prompt.")
    ] = None,
    namespace: Namespace = None,
    agent: Agent = None,
    tenant: OptionalTenant = None,
    profile: Profile = None,
    language: Language = None,
    undo: Undo = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Give Claude Code the memory tools and the usage skill."""
    from plugin_bridge.setup import programs

    _finish(ctx, programs.claude_code(_launch(ctx), capture))


@setup.command("cursor", help="Give Cursor the memory tools and the usage skill.")
@setup.command("codex", help="Give Codex the memory tools and the usage skill.")
def codex_or_cursor(
    ctx: typer.Context,
    namespace: Namespace = None,
    agent: Agent = None,
    tenant: OptionalTenant = None,
    profile: Profile = None,
    language: Language = None,
    undo: Undo = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    from plugin_bridge.setup import programs

    plan = programs.codex if ctx.info_name == "codex" else programs.cursor
    _finish(ctx, plan(_launch(ctx)))


def _launch(ctx: typer.Context) -> "Launch | None":
    """Full paths, as a desktop program has neither the shell's PATH nor its variables."""
    from plugin_bridge.setup.programs import Launch

    if ctx.params["undo"]:
        return None
    env_file = Path(ctx.find_root().params["env_file"] or ".env").resolve()
    ours = any(name.startswith("MEMORY_") for name in dotenv_values(env_file, encoding="utf-8-sig"))
    given = ctx.params | {"data-dir": data_dir(), "env-file": ours and env_file}

    def options(*names: str) -> list[str]:
        return [f"--{name}={given[name]}" for name in names if given[name]]

    memdock = [sys.executable, "-P", "-m", "memory_server"]
    shared = options("env-file", "data-dir", "tenant", "namespace", "agent")
    return Launch(
        mcp=[*memdock, "mcp", *shared, *options("profile", "language")],
        hook=[*memdock, "hook", "claude-code", *shared],
    )


def _finish(ctx: typer.Context, plan: list[FileChange]) -> None:
    if carry_out(plan, yes=ctx.params["yes"], dry_run=ctx.params["dry_run"]):
        print(f"Done. It takes effect when {ctx.info_name} next starts.")
