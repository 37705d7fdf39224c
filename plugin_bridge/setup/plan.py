"""Changes to another program's files: shown first, then made once the user agrees."""

import difflib
import json
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from memory_server.api import SetupError, replacing
from memory_server.api.cli import options

plan_options = options.together(
    click.option("--undo", is_flag=True, help="Remove what this command added."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask."),
    click.option("--dry-run", is_flag=True, help="Only show the changes."),
)

_LINES_SHOWN = 60


@dataclass(frozen=True)
class FileChange:
    """A planned change to a file. `edit` maps its text to the new; an empty text is no file."""

    path: Path
    edit: Callable[[str], str]
    tidy: Callable[[str], str] = str  # the old text in the layout of the new, for comparing

    def texts(self) -> tuple[str, str]:
        try:
            text = self.path.read_bytes().decode("utf-8-sig") if self.path.exists() else ""
            return self.tidy(text), self.edit(text)
        except UnicodeDecodeError:
            raise SetupError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None
        except json.JSONDecodeError as error:
            why = f"it must be JSON without comments or trailing commas ({error})"
            raise SetupError(f"Cannot change {self.path}: {why}") from None
        except (OSError, ValueError, RecursionError) as error:
            raise SetupError(f"Cannot change {self.path}: {error}") from None

    def describe(self) -> str:
        """Show only the lines that change, as those around them may hold the user's secrets."""
        before, after = self.texts()
        if before == after:
            return ""
        if not after:
            return f"Remove {self.path}"
        diff = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
        lines = [line for line in list(diff)[2:] if not line.startswith("@@")]
        if len(lines) > _LINES_SHOWN:
            lines[8:] = [f"… and {len(lines) - 8} more lines"]
        return "\n  ".join([f"{'Change' if before else 'Create'} {self.path}", *lines])

    def make(self) -> None:
        """Apply the change to a fresh read, as its program may have written the file since."""
        text, target = self.texts()[1], self.path.resolve()
        if not text and not self.path.is_symlink():
            target.unlink(missing_ok=True)
            if target.parent.name == "memdock":
                with suppress(OSError):
                    target.parent.rmdir()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            draft.write_bytes(text.encode(errors="backslashreplace"))  # half an emoji, as in JSON
            if target.exists():
                shutil.copymode(target, draft)


@dataclass(frozen=True)
class Step:
    """A change that is not one file's text, such as running the program's own installer."""

    description: str
    make: Callable[[], object]

    def describe(self) -> str:
        return self.description


def json_change(path: Path, edit: Callable[[dict[str, Any]], object]) -> FileChange:
    """Plan a change that `edit` makes to a JSON file's object. Key order and indentation stay."""

    def rewrite(text: str, change: Callable[[dict[str, Any]], object] = id) -> str:
        document = json.loads(text.strip() or "{}")
        if not isinstance(document, dict):
            raise ValueError("it does not hold a JSON object")
        change(document)
        indent = re.search(r'\n([ \t]+)"', text)
        written = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        if not document and not path.is_symlink():
            return ""
        return written.replace("\n", "\r\n" if "\r\n" in text else "\n")

    return FileChange(path, lambda text: rewrite(text, edit), rewrite)


def carry_out(plan: Sequence[FileChange | Step], *, yes: bool, dry_run: bool) -> bool:
    """Show the plan, ask, and make the changes. Returns whether any was made."""
    pending = [(change, shown) for change in plan if (shown := change.describe())]
    if not pending:
        print("Nothing to change.")
        return False
    for _, shown in pending:
        print(shown.encode(errors="backslashreplace").decode(), end="\n\n")
    if dry_run or not (yes or click.confirm("Make these changes?", abort=True)):
        return False
    for change, _ in pending:
        try:
            change.make()
        except OSError as error:
            raise SetupError(f"Stopped at {error.filename}: {error.strerror}") from None
    return True
