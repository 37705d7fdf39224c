"""The folder as a Git repository."""

import os
import shlex
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from plugin_bridge.mirror.entry import plain_line
from plugin_bridge.mirror.folder import Folder
from plugin_bridge.mirror.git import Git, GitError, nul_separated
from plugin_bridge.mirror.settings import MirrorSettings

_ATTRIBUTE = "*.md merge=memdock\n"
_ORIGIN = "refs/remotes/origin/"
_COMMITS_CREDITED = 1000
# -P, since Git runs it inside the folder, whose files must never be imported.
_DRIVER = f"{shlex.quote(sys.executable)} -P -m plugin_bridge.mirror.file_merge %O %A %B"


class Repository:
    def __init__(self, folder: Folder, settings: MirrorSettings) -> None:
        self.folder, self.settings = folder, settings
        self.git = Git(folder.root)
        self._credited: str | None = None  # the last commit whose files were taken in

    @property
    def exists(self) -> bool:
        return (self.folder.root / ".git").exists()

    def prepare(self) -> None:
        """Set up the repository, its remote and its merge driver, changing no tracked file."""
        self.folder.root.mkdir(parents=True, exist_ok=True)
        if not self.exists:
            self.git.run("init", "--initial-branch=main")
        config = {"merge.memdock.driver": _DRIVER, "merge.renames": "false"}
        if self.settings.remote:
            config["remote.origin.url"] = self.settings.remote
        for name, value in config.items():
            if self.git.ask("config", "--local", name) != value:
                self.git.run("config", "--", name, value)
        attributes = self.folder.root / self.git.line("rev-parse", "--git-path", "info/attributes")
        attributes.parent.mkdir(exist_ok=True)
        with attributes.open("a+") as file:
            file.seek(0)
            if _ATTRIBUTE not in file.read():
                file.write(f"\n{_ATTRIBUTE}")
        if not self.git.ask("var", "GIT_AUTHOR_IDENT"):
            who = {"NAME": self.git.identity() or "Memdock", "EMAIL": "memdock@localhost"}
            roles = ("AUTHOR", "COMMITTER")
            nobody = {f"GIT_{role}_{part}": who[part] for role in roles for part in who}
            self.git = replace(self.git, variables=nobody)

    def head(self) -> str | None:
        return self.git.ask("rev-parse", "--verify", "--quiet", "HEAD")

    def has_remote(self) -> bool:
        return bool(self.git.ask("config", "remote.origin.url"))

    def unstaged(self) -> set[str]:
        """List the changed and untracked files, whatever a `.gitignore` says."""
        return set(self.git.records("ls-files", "--modified", "--others"))

    def commit(self, paths: Collection[str], message: str) -> int:
        """Commit these paths, and count the files, with any that the user has staged."""
        staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        self.git.run(*staging, stdin=nul_separated(sorted(paths)))
        if staged := self.git.records("diff", "--cached", "--name-only", "--no-renames"):
            self.git.run("commit", "--quiet", "--file=-", stdin=message.encode())
        self._credited = self.head()
        return len(staged)

    def authors(self, paths: Collection[str]) -> dict[str, str]:
        """Who committed those of these files that came with a commit since the last call."""
        since, self._credited = self._credited, self.head()
        if self._credited in (since, None):
            return {}
        options = ("-z", "--format=/%aN", "--name-only", "--no-renames", "--no-show-signature")
        commits = (f"--max-count={_COMMITS_CREDITED}", f"{since}..HEAD" if since else "HEAD")
        found: dict[str, str] = {}
        for record in (self.git.ask("log", *options, *commits, "--") or "").split("\0"):
            if record.startswith("/"):  # which no path does
                author = plain_line(os.fsencode(record[1:]).decode(errors="replace"))
            elif (path := record.removeprefix("\n")) in paths:
                found.setdefault(path, author)
        edited_here = self.unstaged() if found else ()
        return {path: author for path, author in found.items() if path not in edited_here}

    def fetch(self) -> tuple[str, str | None]:
        """Fetch, and return the branch to sync with and its commit: ours by name, or the only
        one."""
        own = self.git.ask("symbolic-ref", "--short", "HEAD")
        if not own:
            raise GitError("The folder is on no branch; run `git switch` there")
        self._over_network("fetch", "--quiet", "--prune", "origin", f"+refs/heads/*:{_ORIGIN}*")
        listed = self.git.line("for-each-ref", "--format=%(refname) %(objectname)", _ORIGIN)
        tips = dict(line.removeprefix(_ORIGIN).split(" ") for line in listed.splitlines())
        tips.pop("HEAD", None)
        branch = next(iter(tips)) if len(tips) == 1 else own
        return branch, tips.get(branch)

    def push(self, branch: str) -> None:
        self._over_network("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")

    def count(self, commit: str | None, beyond: str | None) -> int:
        excluded = [f"^{beyond}"] if beyond else []
        return int(self.git.line("rev-list", "--count", commit, *excluded)) if commit else 0

    def advance(self, commit: str) -> tuple[list[str], list[str]]:
        """Check out a descendant. Returns the paths that changed, and local files set aside."""
        start = self.head() or self.git.line("mktree")
        changed = self.git.records("diff", "--name-only", "--no-renames", start, commit, "--")
        for path in (each for each in changed if PurePosixPath(each).name.lower() == ".env"):
            if self.git.ask("rev-parse", "--verify", "--quiet", f"{commit}:{path}"):
                raise GitError(
                    f"The remote adds or changes {path}, which Memdock would read as settings;"
                    " have it removed there, or check it and pull by hand"
                )
        in_the_way = self.unstaged().intersection(changed)
        aside = [self.folder.set_aside(path) for path in in_the_way if self.folder.stamp(path)]
        self.git.run("merge", "--quiet", "--ff-only", commit)
        return changed, aside

    def _over_network(self, *arguments: str) -> None:
        self.git.run(*arguments, seconds=self.settings.git_timeout_seconds)
