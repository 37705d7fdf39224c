"""Commit, pull and push, as an operation and a tool."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pydantic import Field

from memory_server.api import Caller, Conflict, Forbidden, Host, ToolArguments, tool
from memory_server.api.text import redact
from plugin_bridge.mirror.commit_merge import merge_commits
from plugin_bridge.mirror.folder import is_watched
from plugin_bridge.mirror.git import GitError
from plugin_bridge.mirror.mirror import Mirror, mirror_of
from plugin_bridge.mirror.tracking import column

_PUSH_ATTEMPTS = 3


class SyncRequest(ToolArguments):
    dry_run: bool = False
    """Only say what would happen."""
    message: str | None = Field(None, max_length=2000)
    """The commit message."""
    pull: bool = True
    push: bool = True


@dataclass
class Report:
    dry_run: bool
    memories_changed: int = 0
    files_written: int = 0
    files_committed: int = 0
    commits_pulled: int = 0
    commits_pushed: int = 0
    has_remote: bool = False
    conflicts: int = 0  # memories with rival texts in the review queue
    set_aside: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    error: str | None = None


@tool("sync", open_world=True, profile="full")
def sync(host: Host, caller: Caller, request: SyncRequest) -> dict[str, Any]:
    """Sync shared memories with their Markdown folder and its Git remote: commit, pull and push.
    This sends them outside this machine. After an `error` nothing is lost, and the next sync
    carries on."""
    if not (mirror := mirror_of(host)):
        raise Conflict("There is no mirror; set MEMORY_MIRROR_DIR and restart the server")
    if caller.kind == "owner":
        caller = replace(caller, tenant=mirror.settings.tenant)
    access = host.access(caller, mirror.settings.namespace, request.agent_id)
    if not access.permits("write", mirror.shared.place):
        raise Forbidden("Only a caller that may write to the mirrored memories may sync them")
    return asdict(Sync(mirror, request).run())


class Sync:
    def __init__(self, mirror: Mirror, request: SyncRequest) -> None:
        self.mirror, self.request = mirror, request
        self.repository = mirror.repository
        self.report = Report(request.dry_run)

    def run(self) -> Report:
        mirror, report = self.mirror, self.report
        with mirror.sync_lock:
            try:
                if mirror.folder.in_manual_merge():
                    raise GitError("A merge or rebase is open in the folder; finish or abort it")
                self._preview() if report.dry_run else self._exchange()
            except GitError as error:
                report.error = error.message
            except OSError as error:
                report.error = f"The folder cannot be used: {error.strerror}"
            if not report.dry_run:
                mirror.sync_failed = bool(report.error)
        report.unreadable = mirror.tracking.problems()
        due = mirror.tracking.find(column.written_at.is_(None))
        report.conflicts = sum(bool(file.others) for file in due)
        return report

    def _exchange(self) -> None:
        repository, report, request = self.repository, self.report, self.request
        with self.mirror.files_lock:
            repository.prepare()
        self._commit()
        report.has_remote = repository.has_remote()
        if not (report.has_remote and (request.pull or request.push)):
            return
        branch, theirs = repository.fetch()
        for attempts_left in reversed(range(_PUSH_ATTEMPTS)):
            if request.pull and theirs:
                self._pull(theirs)
            if not (request.push and (ahead := repository.count(repository.head(), theirs))):
                return
            try:
                repository.push(branch)
            except GitError:
                tried, (branch, theirs) = theirs, repository.fetch()
                if theirs == tried or not (attempts_left and request.pull):
                    raise
            else:
                report.commits_pushed = ahead
                return

    def _pull(self, theirs: str) -> None:
        repository = self.repository
        if not (behind := repository.count(theirs, repository.head())):
            return
        with self.mirror.files_lock:
            self._commit()  # what changed during the fetch
            ours = repository.head()
            merged = merge_commits(repository.git, ours, theirs) if ours else theirs
            changed, aside = repository.advance(merged)
            self.report.commits_pulled += behind
            self.report.set_aside += aside
            self._commit([*changed, *aside])

    def _commit(self, changed: Collection[str] | None = None) -> None:
        with self.mirror.files_lock:
            taken, written = self.mirror.reconcile(changed)
            self.report.memories_changed += taken
            self.report.files_written += written
            message = redact(self.request.message or "").replace("\0", "").strip()
            committed = self.repository.commit(self._to_commit(), message or "Update memories")
            self.report.files_committed += committed

    def _to_commit(self) -> list[str]:
        """Memories and tombstones as last checked, and their removal. Never a note under review."""
        folder = self.mirror.folder
        paths = list(filter(is_watched, self.repository.unstaged()))
        checked = [
            file.path
            for file in self.mirror.tracking.among("path", paths)
            if file.state != "note" and not file.problem and file.stamp == folder.stamp(file.path)
        ]
        return [*filter(None, checked), *filter(folder.is_free, paths)]

    def _preview(self) -> None:
        repository, report = self.repository, self.report
        report.memories_changed, report.files_written = self.mirror.pending()
        report.has_remote = bool(self.mirror.settings.remote)
        report.files_committed = report.files_written
        if not repository.exists:
            return
        report.files_committed += len(self._to_commit())
        if repository.has_remote():
            report.has_remote = True
            ours, (_, theirs) = repository.head(), repository.fetch()
            if self.request.pull:
                report.commits_pulled = repository.count(theirs, ours)
            if self.request.push:
                new_commits = 1 if report.files_committed else 0
                report.commits_pushed = repository.count(ours, theirs) + new_commits
