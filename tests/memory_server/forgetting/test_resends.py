import json
from itertools import product

import pytest
from sqlalchemy import select, update

from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.tombstones import seal_key, seals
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


def test_what_a_purged_message_followed_is_not_the_latest(server, namespace):
    place = {"namespace": namespace, "session_id": "s"}
    server.store(*CHAT[:2], **place)
    purge(server, namespace, *server.store(*CHAT[2:4], **place)["ids"])
    assert server.store(SECRET, **place)["stored"]
    purge(server, namespace, *server.store(*CHAT[4:], **place)["ids"])
    assert server.store(SECRET, **place)["stored"]


def test_a_seal_is_of_one_ledger_and_in_no_export(server, new_server):
    def seal_in(place):
        purge(place, "sealed", place.store(SECRET, namespace="sealed")["id"])
        newest = select(seals.c.seal).order_by(seals.c.row.desc())
        return place.ledger().database.read(newest)[0].seal

    other = new_server().start()
    seal, [(key,)] = seal_in(other), other.ledger().database.read(select(seal_key))
    assert seal != seal_in(server)
    exported = other.cli("export").stdout
    assert str(seal) not in exported and key not in exported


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
    server.cli("import", tmp_path / "old.jsonl")
    server.store(*CHAT, namespace=namespace, session_id="s")
    assert server.contents(namespace=namespace) == TEXTS[4:]


def test_after_a_restart_only_the_purged_wording_is_refused(new_server):
    server, day = new_server().start(), {"timestamp": "2024-03-01T00:00:00Z"}
    server.store(user(SECRET, id="locker", **day))
    purge(server, "default", "locker", server.store(*CHAT[2:4])["ids"][0])
    server.restart()
    assert server.store(user("My locker code is 5150", id="locker", **day))["stored"]
    assert (
        len(
            server.store("My locker code is 9023", assistant("Noted, your locker code is 9023"))[
                "ids"
            ]
        )
        == 2
    )
    again = server.store(user(SECRET, id="locker", **day))
    assert (again["reason"], again["refused_count"]) == ("purged_memory", 1)
    assert server.files_holding("code is 4417") == []


WRONG, RIGHT = "My passport expires in 2029", "My passport expires in 2027"
TRIP = [user(WRONG), assistant("Good to know."), *CHAT[:2]]


def edit(server, namespace, memory_id, content):
    arguments = {"op": "update", "memory_id": memory_id, "content": content}
    headers = {"X-Memdock-Namespace": namespace}
    server.call("POST", "/tools/manage", json={"arguments": arguments}, headers=headers)


def correct(server, namespace, memory_id, then):
    edit(server, namespace, memory_id, RIGHT)
    if then == "forget":
        server.call("DELETE", f"/memories/{memory_id}", params={"namespace": namespace})
    if then == "purge":
        purge(server, namespace, memory_id)


def passports(server, namespace):
    return [text for text in server.contents(namespace=namespace) if "passport" in text]


@pytest.mark.parametrize("then", ["keep", "forget", "purge"])
@pytest.mark.parametrize("mark", MARKS)
def test_a_corrected_wording_is_old(server, namespace, mark, then):
    for length, session in product((1, 2, 4), ("s", None)):
        here = f"{namespace}-{length}-{session}"
        place = {"namespace": here, "session_id": session, "wait": False}
        correct(server, here, server.store(*marked(TRIP[:length], mark), **place)["ids"][0], then)
        assert not server.store(*marked(TRIP[:length], mark), **place)["stored"]
        server.store(*marked(TRIP + CHAT[4:], mark), **place)
        assert passports(server, here) == [RIGHT] * (then == "keep")
        assert server.contents(namespace=here)[-4:] == KEPT


def test_it_is_old_also_on_the_next_day(server, namespace):
    edit(server, namespace, server.store(*TRIP[:2], namespace=namespace)["ids"][0], RIGHT)
    yesterday = {name: memories.c[name] - 86400 for name in ("created_at", "occurred_at")}
    with server.ledger().database.write() as connection:
        connection.execute(update(memories).filter_by(namespace=namespace).values(yesterday))
    assert not server.store(*TRIP[:2], namespace=namespace)["stored"]


@pytest.mark.parametrize(("first", "second"), [("ids", "nothing"), ("nothing", "ids")])
def test_it_is_old_also_if_only_one_request_has_ids(server, namespace, first, second):
    ids = server.store(*marked(TRIP, first), namespace=namespace)["ids"]
    edit(server, namespace, ids[0], RIGHT)
    assert server.store(*marked(TRIP, second), namespace=namespace)["reason"] == "corrected_memory"


def test_other_text_under_an_id_is_an_update_and_a_client_may_go_back_on_its_own(server, namespace):
    def send(year):
        server.store(user(f"My passport expires in {year}", id="p"), namespace=namespace)
        return [int(text[-4:]) for text in passports(server, namespace)]

    send(2029)
    edit(server, namespace, "p", RIGHT)
    assert [send(year) for year in (2031, 2029, 2033, 2031)] == [[2031], [2031], [2033], [2031]]
    server.call("DELETE", "/memories/p", params={"namespace": namespace})
    assert [send(year) for year in (2033, 2031, 2035, 2031)] == [[], [], [2035], [2035]]


@pytest.mark.parametrize("then", ["keep", "forget", "purge"])
def test_no_import_undoes_a_correction(server, namespace, tmp_path, then):
    ids = server.store(*TRIP, namespace=namespace, session_id="s")["ids"]
    server.cli("export", tmp_path / "old.jsonl", "--namespace", namespace)
    (tmp_path / "chat.jsonl").write_text(json.dumps({"session_id": "s", "messages": TRIP}))
    correct(server, namespace, ids[0], then)
    server.cli("import", tmp_path / "old.jsonl")
    server.cli("import", tmp_path / "chat.jsonl", "--namespace", namespace)
    assert passports(server, namespace) == [RIGHT] * (then == "keep")


def test_an_old_export_adds_nothing_that_stood_on_the_old_wording(server, tenant, tmp_path):
    def mentioned():
        records = map(json.loads, server.cli("export", "--tenant", tenant.name).stdout.splitlines())
        return json.dumps([each for each in records if each.get("record") == "mention"])

    written = tenant.write("Ana Silva works at Orbit Labs")
    assert "Orbit" in mentioned()
    server.cli("export", tmp_path / "old.jsonl", "--tenant", tenant.name)
    tenant.tool("manage", op="update", memory_id=written, content="Ana Silva works at Kelp Works")
    server.cli("import", tmp_path / "old.jsonl")
    assert "Orbit" not in mentioned()


def test_a_note_follows_its_file_but_not_back_to_what_was_corrected(server, namespace, tmp_path):
    def after_import(text):
        (tmp_path / "passport.md").write_text(text)
        server.cli("import", tmp_path, "--namespace", namespace)
        return server.call("GET", "/memories", params={"namespace": namespace})["items"]

    [note] = after_import(WRONG)
    edit(server, namespace, note["id"], RIGHT)
    assert after_import(f"---\ntags: [travel]\n---\n{WRONG}")[0]["content"] == RIGHT
    lost = "My passport is lost"
    assert after_import(f"---\ntags: [a]\n---\n{lost}")[0]["content"] == f"{lost}\n\ntags: a"
    edit(server, namespace, note["id"], RIGHT)
    assert after_import(f"---\ntags: [b]\n---\n{lost}")[0]["content"] == RIGHT
    assert after_import(lost)[0]["content"] == RIGHT
    assert after_import("My passport is back")[0]["content"] == "My passport is back"


@pytest.mark.parametrize("way", ["forget", "purge", "edit"])
def test_a_removed_message_stays_so_when_its_word_becomes_a_secret(server, namespace, tool, way):
    chat = [user("The guest net is Kestrel4410 at Elm Road", id="old"), assistant("Fine.", id="r")]
    (old, _), place = server.store(*chat, namespace=namespace)["ids"], {"namespace": namespace}
    {
        "forget": lambda: tool("manage", op="delete", memory_id=old),
        "purge": lambda: server.call("POST", "/purge", json={"ids": [old], **place}),
        "edit": lambda: tool("manage", op="update", memory_id=old, content="I have moved"),
    }[way]()
    chat += [user("Save my login"), assistant("What is the password?"), user("Kestrel4410")]
    for messages in (chat, chat, chat[:1]):
        server.store(*messages, **place)
    left = [each for each in server.contents(**place) if each != "I have moved"]
    assert left == ["Fine.", "Save my login", "What is the password?", "[REDACTED]"]
