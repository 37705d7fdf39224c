import json

import pytest
from sqlalchemy import select

from memory_server.ledger.tables.tombstones import tombstones
from tests.server import assistant, user

SECRET = "My locker code is 4417"
CHAT = [
    user("Which gym is nearest?"),
    assistant("The one by the station."),
    user(SECRET),
    assistant("Noted, your locker code is 4417"),
    user("When does it close?"),
    assistant("At ten on weekdays."),
]
TEXTS = [message["content"] for message in CHAT]
KEPT = TEXTS[:2] + TEXTS[4:]
MARKS = {
    "nothing": lambda at: {},
    "ids": lambda at: {"id": f"m{at}"},
    "times": lambda at: {"timestamp": 1_700_000_000 + at},
}


def marked(messages, mark):
    return [message | MARKS[mark](at) for at, message in enumerate(messages)]


def purge(server, namespace, *ids, **fields):
    server.call("POST", "/purge", json={"ids": ids, "namespace": namespace, **fields})


def test_a_purge_holds_against_a_resend_and_not_against_saying_it_again(new_server):
    server = new_server().start()
    for mark in MARKS:
        ids = server.store(*marked(CHAT[:4], mark), namespace=mark, session_id="s")["ids"]
        purge(server, mark, ids[2])
    for restart in (server.restart, server.stop):
        for mark in MARKS:
            for length in (4, 6, 6):
                server.store(*marked(CHAT[:length], mark), namespace=mark, session_id="s")
            assert server.contents(namespace=mark) == KEPT
        assert server.files_holding("code is 4417") == []
        restart()
    server.start()
    for mark in MARKS:
        server.store(*marked(CHAT + CHAT[2:4], mark), namespace=mark, session_id="s")
        assert server.contents(namespace=mark) == KEPT + TEXTS[2:4]


def test_a_lone_exchange_is_refused_as_a_retry_and_taken_as_news(server, namespace):
    purge(server, namespace, server.store(*CHAT[2:4], namespace=namespace)["ids"][0])
    assert not server.store(*CHAT[2:4], namespace=namespace)["stored"]
    corrected = [each | {"content": each["content"].replace("4417", "9902")} for each in CHAT[2:4]]
    assert len(server.store(*corrected, namespace=namespace)["ids"]) == 2
    assert server.store(SECRET, namespace=namespace)["stored"]
    assert len(server.store(*CHAT[2:4], namespace=namespace, session_id="next")["ids"]) == 2


def test_a_tombstone_cannot_tell_one_code_from_another(new_server):
    """Only the seal differs, and that also between two processes that purge the same code."""
    server = new_server()
    for second, codes in enumerate((("4417", "9902"), ("4417",))):
        server.restart()
        for code in codes:
            said = user(f"My locker code is {code}", timestamp=1_700_000_000 + second)
            purge(server, "default", server.store(said)["id"])
    first, other, again = server.ledger().database.read(select(tombstones).order_by("row"))
    differing = {name for name, value in first._asdict().items() if getattr(other, name) != value}
    assert differing == {"row", "created_at", "seal"}
    assert first.seal != again.seal


@pytest.mark.parametrize("mark", ["nothing", "times"])
def test_an_import_run_again_brings_nothing_back(server, namespace, tmp_path, mark):
    file = tmp_path / "chat.jsonl"
    file.write_text(json.dumps({"messages": marked(CHAT, mark)}))

    def after_import():
        server.cli("import", file, "--namespace", namespace)
        return server.contents(namespace=namespace)

    assert after_import() == TEXTS
    listed = server.call("GET", "/memories", params={"namespace": namespace})["items"]
    purge(server, namespace, *(item["id"] for item in listed if item["content"] == SECRET))
    assert after_import() == KEPT
    purge(server, namespace, everything=True)
    assert SECRET not in after_import()
    purge(server, namespace, everything=True, allow_resend=True)
    assert after_import() == TEXTS


def test_an_erased_namespace_holds_against_its_transcript_and_its_export(
    server, namespace, tmp_path
):
    server.store(*CHAT[:4], namespace=namespace, session_id="s")
    server.cli("export", tmp_path / "old.jsonl", "--namespace", namespace)
    purge(server, namespace, everything=True)
    server.cli("import", tmp_path / "old.jsonl", check=False)
    server.store(*CHAT, namespace=namespace, session_id="s")
    assert server.contents(namespace=namespace) == TEXTS[4:]


def test_after_a_restart_a_look_alike_is_refused_aloud_and_taken_under_a_new_id(new_server):
    server, day = new_server().start(), {"timestamp": "2024-03-01T00:00:00Z"}
    server.store(user(SECRET, id="locker", **day))
    purge(server, "default", "locker")
    server.restart()
    new = user("My locker code is 9902", id="locker", **day)
    assert server.store(new)["reason"] == "purged_memory"
    assert server.store(new, user("I swim on Mondays", id="swim"))["refused_count"] == 1
    assert server.store(new | {"id": "new-locker"})["stored"]
