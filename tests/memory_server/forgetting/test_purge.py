from pathlib import Path

from memory_server.archive.export import export_lines
from tests.server import eventually, user

CLASSES = str(Path(__file__).parents[1] / "stores" / "classes.py")


def test_purged_text_is_in_no_file(new_server):
    server = new_server(MEMORY_STORE_MODULE="memoryos_memory").start()
    server.store(user("Zanzibar Quokka works at Orbit Labs", id="m"), "The kettle is blue")
    server.store("Xylograph is the password hint", namespace="other")
    server.restart(MEMORY_STORE_MODULE="bm25_memory")
    server.store(user("Zanzibar Quokka moved to Porto", id="m"))
    document = {"collection": "notes", "doc_id": "a", "data": {"summary": "Xylograph"}}
    server.call(
        "POST", "/api/v1/documents", json=document, headers={"X-Memdock-Namespace": "other"}
    )
    server.found("Zanzibar Quokka"), server.found("Xylograph", namespace="other")
    assert server.files_holding("Quokka")

    server.cli("forget", "m")
    server.cli("forget", "--purge", "m")
    assert server.files_holding("Quokka") + server.files_holding("quokka") == []
    assert server.found("kettle", fallback=False) == ["The kettle is blue"]
    assert server.found("Xylograph", namespace="other", fallback=False)

    server.cli("forget", "--purge", "--all", "--namespace", "other", "--yes")
    assert server.files_holding("Xylograph") + server.files_holding("xylograph") == []
    assert server.contents() == ["The kettle is blue"]
    assert server.store("A new start", namespace="other")["indexed"]


def test_erasing_everything_needs_a_named_namespace_and_a_tenants_key(server, tenant):
    agent = tenant.agent("scout", "blue", 3)
    server.store("Still here", headers=agent.headers)
    assert server.http.post("/purge", json={"everything": True}).status_code == 422
    named = {"everything": True, "namespace": "default"}
    assert server.http.post("/purge", json=named, headers=agent.headers).status_code == 403
    assert server.contents(agent.headers) == ["Still here"]


def test_a_purge_reaches_the_audience_that_a_memory_was_in_before(new_server):
    server = new_server(MEMORY_STORE_MODULE=CLASSES, MEMORY_STORE_CLASS="Diary").start()
    writer = {"X-Memdock-Namespace": "n"}

    def tool(name, **arguments):
        return server.call("POST", f"/tools/{name}", json={"arguments": arguments}, headers=writer)

    written = tool("write", content="The Quokka ledger is in the attic", visibility="scope_team")
    eventually(lambda: server.health()["backlog"] == 0)
    tool("manage", op="update", memory_id=written["id"], visibility="scope_org")
    eventually(lambda: server.health()["backlog"] == 0)
    assert len([path for path in server.files_holding("Quokka") if "diary" in str(path)]) == 2

    server.call("POST", "/purge", json={"ids": [written["id"]]}, headers=writer)
    assert server.files_holding("Quokka") == []


def test_a_purge_that_meets_an_export_is_finished_by_repeating_it(new_server):
    server = new_server(MEMORY_DATABASE_URL="").start()
    server.store(user("The Quokka ledger is in the attic", id="m"), "The kettle is blue")
    export = export_lines(server.ledger().database)
    next(export), next(export)
    assert "repeat this purge" in server.cli("forget", "--purge", "m", check=False).stderr
    assert server.contents() == ["The kettle is blue"]

    export.close()
    server.cli("forget", "--purge", "m")
    assert server.files_holding("Quokka") == []
    assert server.http.post("/purge", json={"ids": ["m"]}).status_code == 404


def test_deleted_text_stays_away_after_a_restart_and_from_an_export(new_server):
    server = new_server(MEMORY_SHADOW_STORES="bm25_memory").start()
    server.store(user("The Quokka ledger is in the attic", id="m"), "The attic kettle is blue")

    def answers():
        eventually(lambda: server.health()["backlog"] == 0)
        asked = (server.retrieve("attic ledger", store=name) for name in (None, "bm25_memory"))
        return [*map(str, asked), str(server.contents()), server.cli("export").stdout]

    assert all("Quokka" in answer for answer in answers())
    server.call("DELETE", "/memories/m")
    after = answers()
    server.restart()
    assert all("kettle" in answer and "Quokka" not in answer for answer in after + answers())
