import json
import re

import pytest
from click.testing import CliRunner

from memory_server.cli.main import cli
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from tests.server import Server


class Place:
    """A source folder and an empty installation, with the command run in this process."""

    def __init__(self, folder):
        self.source, self.server = folder / "source", Server(folder)
        self.source.mkdir(parents=True)
        self.ledger = self.server.ledger()

    def write(self, name, *lines):
        file = self.source / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(f"{n if isinstance(n, str) else json.dumps(n)}\n" for n in lines)
        file.write_bytes(text.encode())
        return file

    def files(self):
        return {file: file.read_bytes() for file in self.source.rglob("*") if file.is_file()}

    def run(self, *arguments, status=0):
        before = self.files()
        command = ["import", *map(str, arguments or [self.source])]
        done = CliRunner().invoke(cli, command, env=self.server.env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        assert self.files() == before
        return done.output

    def undo(self, output):
        return self.run("--undo", re.search(r"--undo (\w+)", output)[1])

    def memories(self):
        return self.ledger.find(select_memories(LIVE).order_by(memories.c.row))

    def texts(self):
        return [memory.content for memory in self.memories()]


@pytest.fixture
def place(tmp_path):
    made = Place(tmp_path)
    yield made
    made.ledger.database.close()
