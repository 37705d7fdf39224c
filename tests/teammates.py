"""A server with a Markdown mirror, and the person who uses it."""

import os
import subprocess
from contextlib import suppress

from tests.server import Server, eventually
from tests.tenants import Client

NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Hand", "-c", "user.email=hand@example.com", *arguments]
    env = os.environ | NO_USER_CONFIG
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Teammate(Client):
    def __init__(self, home, name, **variables):
        self.folder = home / "mirror"
        identity = home / "gitconfig"
        identity.write_text(f"[user]\nname = {name}\nemail = {name}@example.com\n")
        variables |= NO_USER_CONFIG | {"GIT_CONFIG_GLOBAL": str(identity), "MEMORY_AUTH": "local"}
        variables |= {"MEMORY_MIRROR_DIR": str(self.folder), "MEMORY_REFLECT_SCHEDULED": "false"}
        super().__init__(Server(home, **variables).start())

    def sync(self, **arguments):
        report = self.tool("sync", **arguments)
        assert report["error"] is None
        return report

    def files(self):
        found = (path for path in self.folder.rglob("*.md") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.read_text() for path in found}

    def file_of(self, memory_id):
        """Waits for it."""

        def find():
            paths = (path for path in self.folder.glob("[!.]*.md") if not path.is_symlink())
            with suppress(FileNotFoundError):  # renamed since it was listed
                return next((path for path in paths if memory_id in path.read_text()), None)

        return eventually(find)

    def edit(self, memory_id, old, new):
        path = self.file_of(memory_id)
        assert old in path.read_text()
        path.write_text(new.join(path.read_text().rsplit(old, 1)))

    def update(self, memory_id, **fields):
        return self.tool("manage", op="update", memory_id=memory_id, **fields)

    def delete(self, memory_id):
        assert self.attempt("manage", op="delete", memory_id=memory_id).is_success

    def purge(self, memory_id):
        self.server.call("POST", "/purge", json={"ids": [memory_id]})

    def has(self, memory_id):
        return self.attempt("manage", op="read", memory_id=memory_id).is_success

    def proposals(self, source):
        return self.tool("review", source=source)["proposals"]
