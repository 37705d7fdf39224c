import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.server import eventually


@pytest.fixture
def folder(new_server):
    """A data folder whose server is left to the commands under test."""
    place = new_server()
    yield place
    place.cli("stop")


def test_commands_share_one_daemon_until_it_is_stopped(folder):
    with ThreadPoolExecutor() as pool:
        urls = set(pool.map(lambda _: folder.cli("serve", "--daemon").stdout.strip(), range(3)))
    (url,) = urls
    assert httpx2.post(f"{url}/retrieve", json={"query": "tea"}, trust_env=False).is_success
    assert "memdock stop" in folder.cli("serve", check=False).stderr
    assert folder.cli("stop").stdout == "Stopped.\n"
    assert folder.cli("stop").stdout == "No server is running.\n"


def test_a_daemon_reads_the_data_folders_env_file_and_exits_when_idle(folder):
    folder.data_dir.mkdir()
    (folder.data_dir / ".env").write_text("MEMORY_DAEMON_IDLE_SECONDS=0.5\n")
    assert folder.cli("serve", "--daemon").stdout.startswith("http://127.0.0.1:")
    eventually(lambda: not (folder.data_dir / "server.json").exists())


def test_a_daemon_that_cannot_start_says_why(folder):
    folder.data_dir.mkdir()
    stale = {"url": "http://127.0.0.1:0", "pid": 0, "token": ""}
    (folder.data_dir / "server.json").write_text(json.dumps(stale))
    done = folder.cli("serve", "--daemon", check=False, MEMORY_TOP_K="many")
    assert (done.returncode, done.stdout) == (1, "")
    assert "MEMORY_TOP_K" in done.stderr
