"""Faults under load, on real processes. `.ci/run` runs them on both databases."""

import random
import resource
import shutil
import time

import pytest

from tests.faults.load import Load
from tests.scripted_llm import HANG, ScriptedLLM
from tests.server import eventually


def test_fifty_kills_at_random_moments(new_server):
    chance = random.Random(1)
    server = new_server(MEMORY_SHADOW_STORES="bm25_memory").start()
    with Load(server).running() as load:
        for _ in range(50):
            load.progress(chance.randrange(1, 20))
            time.sleep(chance.random() / 20)
            server.kill()
            server.start()
    load.verify()
    server.restart(MEMORY_STORE_MODULE="bm25_memory")
    load.verify()


def test_sixty_four_clients_meet_no_error(new_server):
    server = new_server().start()
    with Load(server, clients=64).running() as load:
        load.progress(2000)
    assert set(load.statuses) == {200}
    load.verify()


def test_writers_a_command_and_a_reindex_meet_no_lock(new_server):
    server = new_server().start()
    server.store("The heron nests by the mill")
    with Load(server, clients=8).running() as load:
        load.progress(100)
        shutil.rmtree(server.data_dir / "index", ignore_errors=True)
        server.cli("search", "heron")
        load.progress(100)
    assert set(load.statuses) == {200}
    load.verify()
    assert "by the mill" in server.cli("search", "heron").stdout


def test_a_disk_that_takes_no_more_writes(new_server):
    server = new_server().start()
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    with Load(server).running() as load:
        load.progress(60)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
        try:
            # On PostgreSQL only the local index is on this disk, so writes go on.
            eventually(lambda: load.statuses[503] or server.health()["degraded"])
            assert server.health()["ok"]
        finally:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        load.progress(60)
    load.verify()


def overwrite(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        path.write_bytes(random.Random(2).randbytes(path.stat().st_size))


@pytest.mark.parametrize("store", ["hybrid_memory", "bm25_memory"])
def test_corrupt_then_deleted_derived_files(new_server, store):
    server = new_server(MEMORY_STORE_MODULE=store).start()
    derived = [server.data_dir / "index", server.data_dir / "stores" / store]
    with Load(server).running() as load:
        load.progress(100)
        server.kill()
        for folder in derived:
            overwrite(folder)
        server.start()
        load.progress(100)
        for folder in derived:
            shutil.rmtree(folder, ignore_errors=True)
        load.progress(100)
    load.verify()


def test_a_hung_llm(new_server):
    with ScriptedLLM() as llm:
        llm.default = HANG
        settings = {"MEMORY_LLM_TIMEOUT_MS": "500", "MEMORY_LLM_DAILY_CALLS": "off", **llm.env()}
        server = new_server(MEMORY_STORE_MODULE="amem_memory", **settings).start()
        with Load(server).running() as load:
            load.progress(80)
        eventually(lambda: "amem_memory" in server.health()["degraded"])
        assert server.retrieve("crate", namespace="north")["answered_by"] == "host_index"
        llm.default = {"keywords": ["crate"], "context": "", "tags": [], "should_evolve": False}
        load.verify()


STALLING = """
import time
from pathlib import Path

from baselines.bm25_memory import store


class Stalling(store.BM25Memory):
    def store(self, memories):
        if Path("stall").exists():
            time.sleep(3600)
        super().store(memories)
"""


def test_a_hung_store(new_server):
    server = new_server(MEMORY_STORE_MODULE="stalling.py", MEMORY_STORE_TIMEOUT_SECONDS="1")
    (server.folder / "stalling.py").write_text(STALLING)
    server.start()
    with Load(server).running() as load:
        load.progress(60)
        (server.folder / "stall").touch()
        eventually(lambda: "no answer" in server.health()["degraded"].get("stalling", ""))
        time.sleep(3)
        (server.folder / "stall").unlink()
        load.progress(60)
    load.verify()
