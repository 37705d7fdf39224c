"""`memdock setup claude-code`, `codex`, `gemini` and `cursor`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
from dotenv import dotenv_values

from memory_server.api.cli import data_dir, options
from plugin_bridge.openclaw.command import openclaw
from plugin_bridge.setup.plan import carry_out, plan_options
from plugin_bridge.setup.shell import command_line

if TYPE_CHECKING:
    from plugin_bridge.setup.programs import Launch

_PROGRAMS = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "cursor": "Cursor",
}
_CAPTURE = (
    "Capture is on: your prompts, the final replies, and a short record of files changed and\n"
    "commands run are kept in {}. Tool output is not. --no-capture leaves the hooks out.\n"
)

setup = click.Group("setup", [openclaw], help="Connect another program to Memdock.")


def _add_command(program: str, title: str) -> None:
    @setup.command(program, help=f"Give {title} the memory tools, the usage skill and the hooks.")
    @click.option(
        "--capture/--no-capture", default=True, help="Keep each turn, and recall for each prompt."
    )
    @options.together(options.scope, options.tool, plan_options, click.pass_context)
    def connect(ctx: click.Context, yes: bool, dry_run: bool, **_: object) -> None:
        from plugin_bridge.setup import programs

        launch = _launch(ctx, program)
        plan = getattr(programs, program.replace("-", "_"))(launch)
        hooked = launch and launch.hook
        if hooked and any(change.describe() for change in plan):
            print(_CAPTURE.format(data_dir()))
        if carry_out(plan, yes=yes, dry_run=dry_run):
            print(f"Done. It takes effect when {title} next starts.")
            if hooked and program == "codex":
                print("Codex skips new hooks until you trust them: open /hooks there.")
            if hooked:
                _offer_history(ctx, program, ask=not yes)


def _offer_history(ctx: click.Context, program: str, *, ask: bool) -> None:
    """Offer to import a program's history. `--yes` agrees only to the plan that was shown, so it
    gets the command instead."""
    from plugin_bridge.importers.command import import_
    from plugin_bridge.setup.programs import history

    if not (folder := history(program)):
        return
    scope = {name: ctx.params[name] for name in ("tenant", "namespace", "agent")}
    flags = [f"--{name}={value}" for name, value in scope.items() if value]
    with suppress(click.Abort):
        if ask and click.confirm(f"Import the earlier sessions and notes in {folder}?"):
            ctx.invoke(import_, path=folder, **scope)
            return
    print("To import your history:", command_line(["memdock", "import", str(folder), *flags]))


for _program, _title in _PROGRAMS.items():
    _add_command(_program, _title)


def _launch(ctx: click.Context, program: str) -> "Launch | None":
    """Build our command lines with full paths, as a desktop program lacks the shell's variables."""
    from plugin_bridge.setup.programs import Launch

    if ctx.params["undo"]:
        return None
    env_file = Path(ctx.find_root().params["env_file"] or ".env").resolve()
    ours = any(name.startswith("MEMORY_") for name in dotenv_values(env_file, encoding="utf-8-sig"))
    given = ctx.params | {"data-dir": data_dir(), "env-file": ours and env_file}

    def flags(*names: str) -> list[str]:
        return [f"--{name}={given[name]}" for name in names if given[name]]

    python = [sys.executable, "-P", "-m"]
    shared = flags("env-file", "data-dir", "tenant", "namespace", "agent")
    return Launch(
        mcp=[*python, "memory_server", "mcp", *shared, *flags("profile", "language")],
        hook=[*python, "plugin_bridge.hooks", program, *shared] if given["capture"] else None,
    )
