import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_server.archive.export import export_lines
from memory_server.archive.format import TABLES
from memory_server.archive.load import load_records
from memory_server.ledger import Database, Ledger
from memory_server.schema import whole_schema
from tests.server import eventually, user

# Credentials, the state of running things, and what is worked out again.
LEFT_OUT = {
    "servings",
    "tombstones",
    "api_keys",
    "audiences",
    "audit_log",
    "changes",
    "import_receipts",
    "import_runs",
    "jobs",
    "knowledge_cursors",
    "llm_usage",
    "mirror_files",
    "node_commands",
    "nodes",
    "reflection_cursors",
    "reflection_journal",
    "seal_key",
    "seals",
    "sign_ins",
    "vectors",
    "write_attempts",
}


def test_every_table_is_exported_or_left_out_on_purpose():
    assert set(whole_schema().tables) == LEFT_OUT | {table.name for table in TABLES.values()}


def load(ledger, records):
    with ledger.write() as transaction:
        return load_records(transaction, list(enumerate(records)), set())


def records_of(lines):
    return [json.loads(line) for line in lines][1:-1]


def test_a_round_trip_is_lossless_and_safe_to_repeat(server, tenant, tmp_path):
    agent = tenant.agent("scout", "blue", 3)
    first = agent.tool("write", content="Ana Silva works at Orbit Labs", visibility="scope_agent")
    second = agent.tool("write", content="Orbit Labs uses PostgreSQL", metadata={"tags": ["db"]})
    gone = agent.tool("write", content="Orbit Labs hides a marzipan vault")
    agent.tool("manage", op="update", memory_id=second["id"], content="Orbit Labs uses Kafka")
    for other in (first, gone):
        agent.tool(
            "manage", op="link", memory_id=second["id"], target_id=other["id"], kind="extends"
        )
    agent.tool("manage", op="delete", memory_id=gone["id"])
    agent.tool("doc", op="write", collection="notes", doc_id="a", data={"summary": "Grüße"})
    rule = {"title": "Care", "content": "Ask first", "scope": "tenant", "weight": "high"}
    agent.tool("keystones_set", op="set", doc_id="care", **rule)
    said = [user(f"Note {n}", timestamp="2021-03-01T00:20+09:00", id=n) for n in range(23)]
    server.store(*said, namespace="chat", headers=agent.headers)

    exported = server.cli("export", "--tenant", tenant.name).stdout
    assert "marzipan" not in exported
    records = records_of(exported.splitlines())
    kinds = [record["record"] for record in records]
    assert (kinds.count("memory"), kinds.count("link"), kinds.count("document")) == (25, 1, 2)
    assert {"agent", "revision", "mention"} <= set(kinds)

    ledger = Ledger(Database(tmp_path))
    loaded, again = load(ledger, records), load(ledger, records)
    assert (len(loaded.memories), loaded.problems) == (25, [])
    assert (again.memories, again.others, again.present) == ([], 0, len(records))
    assert records_of(export_lines(ledger.database)) == records

    narrow = records_of(export_lines(ledger.database, tenant.name, "chat"))
    assert {record["record"] for record in narrow} == {"agent", "document", "memory"}
    assert "Orbit" not in json.dumps(narrow)


def test_25_memories_imported_twice_keep_their_times_and_scopes(server, tenant, new_server):
    key = server.key("--tenant", tenant.name)
    for number in range(25):
        said = user(f"Note {number}", timestamp=f"2021-03-{number + 1:02}T00:20+09:00")
        place = {"namespace": f"room-{number % 3}", "agent_id": f"agent-{number % 2}"}
        server.store(said, headers=key, **place)
    empty = new_server().start()
    server.cli("export", empty.folder / "all.jsonl", "--tenant", tenant.name)
    for _ in range(2):
        empty.cli("import", "all.jsonl")

    def listed(where):
        options = ("--json", "--tenant", tenant.name, "--namespace")
        pages = (where.cli("list", *options, f"room-{room}").stdout for room in range(3))
        return [item for page in pages for item in json.loads(page)["items"]]

    imported = listed(empty)
    assert imported == listed(server) and len(imported) == 25


@pytest.mark.parametrize(
    ("record", "named"),
    [
        ({"record": "poem"}, "record"),
        ({"record": "memory", "content": "Nothing else"}, "id"),
        ({"record": "derivation", "memory_id": "a", "source_id": "b"}, "memory_id"),
    ],
)
def test_a_bad_record_is_reported_by_line(tmp_path, record, named):
    [(line, problem)] = load(Ledger(Database(tmp_path)), [record]).problems
    assert (line, problem.split(":")[0]) == (0, named)


def test_a_backup_of_a_busy_server_restores(new_server):
    server = new_server(MEMORY_AUTH="local").start()
    key = server.key()
    server.store("The heron nests by the mill")
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(server.cli, "backup", "saved")
        for turn in range(5000):
            server.store(f"Question {turn}", f"Answer {turn}", wait=False)
            if backup.done():
                break
        backup.result()
    saved = server.folder / "saved"
    assert saved.stat().st_mode & 0o077 == 0

    fresh = new_server()
    (fresh.folder / "cut").write_bytes(saved.read_bytes()[:9000])
    assert "not a whole" in fresh.cli("restore", "cut", check=False).stderr
    fresh.cli("restore", saved)
    assert "holds memories" in fresh.cli("restore", saved, check=False).stderr
    restored = fresh.start().contents(key)
    assert restored == server.contents()[: len(restored)]
    assert len(restored) % 2 == 1  # no request is cut in half
    assert eventually(lambda: fresh.found("heron", headers=key))[0] == restored[0]


def test_a_mistyped_place_gives_no_empty_copy(server, new_server):
    assert "holds nothing" in server.cli("export", "-n", "nobody", check=False).stderr
    elsewhere = new_server(MEMORY_DATABASE_URL="")
    assert "no ledger" in elsewhere.cli("backup", "saved", check=False).stderr
    assert list(elsewhere.folder.iterdir()) == []


def test_a_restored_ledger_does_not_reuse_the_rows_of_purged_memories(new_server):
    def store_and_purge(server):
        server.call("POST", "/purge", json={"ids": server.store("The Quokka ledger")["ids"]})

    old, new = new_server().start(), new_server()
    old.store("The kettle is blue")
    store_and_purge(old)
    old.cli("backup", new.folder / "backup")
    new.cli("restore", "backup")
    store_and_purge(new.start())
    assert new.contents() == ["The kettle is blue"]
