"""A real `memdock serve` process on a free port."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx2

from tests.postgres import POSTGRES, new_database, tables_holding

MEMDOCK = [sys.executable, "-m", "memory_server"]


def eventually(condition, seconds=60):
    """Wait for a true value and return it. The limit only ends a test that would hang."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.03)
    return value


def pattern_of(text):
    """Match a text, but no number that is by chance inside an id or a time."""
    return rf"(?<![0-9a-f.-]){text}(?![0-9a-f-]{{4}})" if text.isdigit() else re.escape(text)


def mentions(text, number):
    return bool(re.search(pattern_of(number), text))


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


class Server:
    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("MEMORY_")}
        self.env["OPENCLAW_STATE_DIR"] = str(self.folder / "openclaw")  # not the user's own
        self.env["MEMORY_REFLECT_SCHEDULED"] = "false"  # or the clock would decide what tests see
        self.env["MEMORY_EMBEDDING_MULTILINGUAL"] = "false"  # or a model could change mid-test
        self.env |= {"MEMORY_DATA_DIR": str(self.data_dir), "MEMORY_SERVER_PORT": "0", **variables}
        self.process = None
        if POSTGRES and "MEMORY_DATABASE_URL" not in variables:
            self.env["MEMORY_DATABASE_URL"] = new_database()

    @property
    def database_url(self):
        return self.env.get("MEMORY_DATABASE_URL")

    def ledger(self):
        """The server's ledger, opened beside it, on either database."""
        from memory_server.ledger import Database, Ledger

        return Ledger(Database(self.data_dir, self.database_url))

    def start(self, **variables):
        self.env |= variables
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*MEMDOCK, "serve"], env=self.env, cwd=self.folder, stdout=log, stderr=log
            )
        card = eventually(self._card)
        self.url, self.owner_token = card["url"], card["token"]
        self.http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        return self

    def _card(self):
        assert self.process.poll() is None, self.log_file.read_text()
        try:
            card = json.loads((self.data_dir / "server.json").read_text())
        except FileNotFoundError:  # a new server removes the last one's
            return None
        return card if card.get("pid") == self.process.pid else None

    def stop(self):
        if self.process and self.process.poll() is None:
            self.http.close()
            self.process.terminate()
            self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, **variables):
        self.stop()
        return self.start(**variables)

    def cli(self, *arguments, check=True, stdin=None, **variables):
        done = subprocess.run(
            [*MEMDOCK, *map(str, arguments)],
            env=self.env | variables,
            cwd=self.folder,
            input=stdin or "",
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def key(self, *arguments):
        """Headers with a new key; the arguments are those of `memdock keys create`."""
        return {"X-API-Key": self.cli("keys", "create", *arguments).stdout.strip()}

    def call(self, method, path, **options):
        response = self.http.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def store(self, *messages, headers=None, **fields):
        said = [user(each) if isinstance(each, str) else each for each in messages]
        body = {"messages": said, "wait": True, **fields}
        return self.call("POST", "/store", json=body, headers=headers)

    def retrieve(self, query, headers=None, **fields):
        return self.call("POST", "/retrieve", json={"query": query, **fields}, headers=headers)

    def found(self, query, **fields):
        return [item["content"] for item in self.retrieve(query, **fields)["items"]]

    def contents(self, headers=None, **params):
        """The ledger's texts, oldest first."""
        listed = self.call("GET", "/memories", params={"limit": 10000, **params}, headers=headers)
        return [item["content"] for item in reversed(listed["items"])]

    def health(self, headers=None):
        return self.call("GET", "/health", headers=headers)

    def files_holding(self, text):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        pattern = pattern_of(text)
        tables = tables_holding(self.database_url, pattern) if self.database_url else []
        return [path for path in files if re.search(pattern.encode(), path.read_bytes())] + tables
