"""Merging two commits away from the folder, so that no file ever holds half a merge."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from plugin_bridge.mirror.entry import Entry, tombstone_path
from plugin_bridge.mirror.file_merge import entry_in, merge_files
from plugin_bridge.mirror.folder import is_watched
from plugin_bridge.mirror.git import Git, nul_separated

_FILE, _ABSENT = "100644", "0"


def merge_commits(git: Git, ours: str, theirs: str) -> str:
    """Return a commit that holds both. No conflict is left over, and no text is dropped."""
    base = git.ask("merge-base", ours, theirs)
    if base in (ours, theirs):
        return theirs if base == ours else ours
    with TemporaryDirectory() as scratch:
        apart = Git(git.folder, {**git.variables, "GIT_INDEX_FILE": str(Path(scratch, "index"))})
        apart.run("read-tree", "-i", "-m", "--aggressive", base or git.line("mktree"), ours, theirs)
        _Resolver(apart, base, ours, theirs).resolve()
        tree = apart.line("write-tree")
    return git.line("commit-tree", tree, "-p", ours, "-p", theirs, "-m", "Merge memories")


class _Resolver:
    def __init__(self, git: Git, base: str | None, ours: str, theirs: str) -> None:
        self.git, self.base, self.ours, self.theirs = git, base, ours, theirs
        self.outcome: dict[str, bytes | None] = {}

    def resolve(self) -> None:
        conflicts: dict[str, dict[str, bytes]] = defaultdict(dict)
        for record in self.git.records("ls-files", "--unmerged"):
            details, _, path = record.partition("\t")
            _, blob, stage = details.split()
            conflicts[path][stage] = self.git.run("cat-file", "blob", blob)
        for path, stages in conflicts.items():
            base = stages.get("1", b"")
            if "2" in stages and "3" in stages:
                self._both_changed(path, base, stages["2"], stages["3"])
            elif "2" in stages or "3" in stages:
                remover = self.theirs if "2" in stages else self.ours
                self._one_removed(path, base, stages.get("2", stages.get("3", b"")), remover)
            else:
                self.outcome.setdefault(path, None)
        for path in sorted(self._removed_in(self.ours) & self._removed_in(self.theirs)):
            self._both_removed(self.git.run("cat-file", "blob", f"{self.base}:{path}"))
        nothing = "0" * len(self.ours)
        lines = [f"{_ABSENT} {nothing}\t{path}" for path in self.outcome]
        for path, content in self.outcome.items():
            if content is not None:
                blob = self.git.line("hash-object", "-w", "--stdin", stdin=content)
                lines.append(f"{_FILE} {blob}\t{path}")
        self.git.run("update-index", "-z", "--index-info", stdin=nul_separated(lines))

    def _both_changed(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> None:
        merged = merge_files(base, ours, theirs)
        self.outcome[path] = theirs if merged is None else merged
        if merged is None:
            name = PurePosixPath(path)
            self.outcome[str(name.with_stem(f"{name.stem}.{self.ours[:8]}"))] = ours

    def _removed_in(self, commit: str) -> set[str]:
        options = ("--name-only", "--no-renames", "--diff-filter=D")
        removed = self.git.records("diff", *options, self.base, commit, "--") if self.base else []
        return set(filter(is_watched, removed))

    def _both_removed(self, base: bytes) -> None:
        """Settle a rename against a delete or another rename, in which Git sees no conflict."""
        if not (was := entry_in(base)):
            return
        our_path, mine, ours = self._moved(was, self.ours)
        their_path, yours, theirs = self._moved(was, self.theirs)
        if not (mine and yours) or our_path == their_path:
            return
        if mine.deleted:
            self._one_removed(their_path, base, theirs, self.ours)
        else:
            self._one_removed(our_path, base, ours, self.theirs)

    def _one_removed(self, path: str, base: bytes, edited: bytes, remover: str) -> None:
        """Keep an edit of the text against a delete, but not a purge. It follows a rename."""
        self.outcome[path] = edited
        entry, was = entry_in(edited), entry_in(base)
        if not (entry and self.base):
            return
        other_path, other, content = self._moved(entry, remover)
        if not other:
            return
        if entry.deleted:  # made final, while the other side restored it
            self.outcome[other_path] = None
        elif not other.deleted:
            self.outcome[path] = None
            self.outcome[other_path] = merge_files(base, edited, content)
        elif other.final or (was and (was.text, was.others) == (entry.text, entry.others)):
            self.outcome[path] = None
        else:
            self.outcome[other_path] = None

    def _moved(self, entry: Entry, commit: str) -> tuple[str, Entry | None, bytes]:
        """The file that stands for the same memory in that commit."""
        for within in ([tombstone_path(entry.id)], []):  # the second search reads every file
            holding = self.git.ask("grep", "-z", "-l", "-F", entry.id, commit, "--", *within) or ""
            for found in filter(None, holding.split("\0")):
                content = self.git.run("cat-file", "blob", found)
                if (other := entry_in(content)) and other.id == entry.id:
                    return found.removeprefix(f"{commit}:"), other, content
        return "", None, b""
