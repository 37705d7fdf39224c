"""What the hooks hold in the data folder until the server has it."""

import json
import os

import pytest

from memory_server.api import project_of
from plugin_bridge.hooks.connection import file_name
from tests.coding import Coder
from tests.server import eventually

OTHER = "The build takes four minutes."


def folder_of(coder, key=None):
    return coder.server.data_dir / "hooks" / file_name(key, coder.tenant, None)


def leave(coder, shop, name, text, key=None):
    turn = {"program": "codex", "project": project_of(shop), "session_id": "s", "text": text}
    turn |= {"role": "assistant", "timestamp": "2099-01-01T10:00:00Z"}
    (path := folder_of(coder, key) / name).write_text(json.dumps(turn))
    return path


def run(coder, shop, command):
    coder.fire("PostToolUse", shop, "s", tool_name="Bash", tool_input={"command": command})


def purge(coder, **fields):
    return coder.server.call("POST", "/purge", json=fields, headers=coder.headers)


def new_key(coder):
    made = coder.server.cli("keys", "create", "--tenant", coder.tenant).stdout
    return next(word for word in made.split() if word.startswith("emk_"))


@pytest.mark.parametrize(("with_key", "pin"), [(False, "480127"), (True, "950364")])
def test_a_purge_erases_quotes_from_waiting_and_refused_turns(coder, shop, with_key, pin):
    key = new_key(coder) if with_key else None
    coder.env |= {"MEMDOCK_API_KEY": key} if key else {}
    (told,) = coder.store(None, f"My deploy PIN is {pin}")["ids"]
    coder.ask(shop, "s", "what is my deploy PIN")
    for name in ("outbox/1-1.json", "refused-2-1.json"):
        waiting = leave(coder, shop, name, f"Your deploy PIN is {pin}. {OTHER}", key)
    purge(coder, ids=[told], dry_run=True)
    assert waiting in coder.server.files_holding(pin)

    assert len(purge(coder, ids=[told])["erased"]) == 2
    assert not coder.server.files_holding(pin)
    assert coder.contents(shop) == ["what is my deploy PIN", OTHER]
    assert not (key and coder.server.files_holding(key))


def test_a_purge_of_a_project_erases_the_commands_of_a_turn_that_never_ended(coder, shop):
    blog = coder.repository("blog")
    run(coder, shop, "make quillwort")
    run(coder, blog, "make posts")
    refused = leave(coder, blog, "refused-1-1.json", "Too long.")
    assert coder.server.files_holding("quillwort")
    purge(coder, everything=True, namespace=project_of(shop))
    assert not coder.server.files_holding("quillwort")
    assert coder.contents(blog) == ["Commands run: `make posts`"] and refused.exists()


def test_a_purge_stores_no_turn_of_another_tenant_or_a_revoked_key(coder, shop, server, tmp_path):
    stranger, key = Coder(server, tmp_path), new_key(coder)
    coder.env["MEMDOCK_API_KEY"] = key
    run(coder, shop, "make mine")
    run(stranger, shop, "make theirs")
    server.cli("keys", "revoke", key[:12])
    purge(coder, everything=True, namespace="default")
    assert coder.contents(shop) == stranger.contents(shop) == []
    assert server.files_holding("make mine") and server.files_holding("make theirs")


def test_the_commands_of_an_abandoned_turn_are_stored_later(coder, shop):
    run(coder, shop, "make docs")
    coder.start(shop, "beside it")
    assert coder.contents(shop) == []
    os.utime(*folder_of(coder).glob("*.actions"), (1e9, 1e9))
    coder.start(shop, "next")
    assert coder.contents(shop) == ["Commands run: `make docs`"]


def test_a_turn_that_cannot_be_delivered_waits_without_its_secrets(coder, shop):
    coder.env["MEMDOCK_API_KEY"] = "emk_unknown"
    run(coder, shop, "psql --password Tr0ub4dor-x91")
    said = "Mein Passwort ist Kx7!mond-42q"
    event = {"hook_event_name": "Stop", "cwd": str(shop), "session_id": "s"}
    assert "unknown" in coder.run("claude-code", event | {"last_assistant_message": said}).stderr
    (waiting,) = folder_of(coder, "emk_unknown").glob("outbox/*.json")
    eventually(lambda: "REDACTED" in waiting.read_text())
    turn = json.loads(waiting.read_text())
    assert turn["text"] == "Mein Passwort ist [REDACTED]"
    assert turn["commands"] == ["psql --password [REDACTED]"]
