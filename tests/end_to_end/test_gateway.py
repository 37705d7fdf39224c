"""One installation, from set-up to undoing it. A gateway is slow to start, so the tests share it
and run in order."""

import json
import re
import sqlite3
from contextlib import closing, suppress
from functools import partial

import httpx2
import pytest
from dotenv import dotenv_values
from filelock import Timeout

from memory_server.core.lock import PidFile, folder_lock
from tests.dashboard.browsing import form, visitor
from tests.end_to_end.gateway import BORROWED_REPLY, GROUP, OWNER, PATIENCE, STRANGER, Gateway
from tests.scripted_llm import Status, ToolCall
from tests.server import eventually, mentions

AGENTS_MD = "# Mine\nKeep answers short.\n"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, path_with_openclaw, cached_model):
    made = Gateway(tmp_path_factory.mktemp("gateway"), path_with_openclaw)
    (made.workspace / "AGENTS.md").write_text(AGENTS_MD)
    (made.workspace / "MEMORY.md").write_text("- The spare key is under the anvil.\n")
    (made.workspace / "USER.md").write_text("- Likes limericks.\n")
    made.first_config = made.config
    yield made
    made.close()


def remembered(gateway, text, namespace="default"):
    return eventually(lambda: gateway.stored(namespace).count(text), PATIENCE)


def system_prompt(request):
    return request.body["messages"][0]["content"]


def tool_result(gateway, sender, name, chat=None, **arguments):
    gateway.reply_once(ToolCall(name, arguments))
    request = gateway.ask(sender, f"use {name} ({len(gateway.llm.requests)})", chat)
    return [each for each in request.body["messages"] if each["role"] == "tool"][-1]["content"]


def test_set_up_shows_its_plan_and_is_safe_to_repeat(gateway):
    plan = gateway.memdock("setup", "openclaw", "--dry-run")
    assert "session.dmScope" in plan and f"telegram:{OWNER}" in plan and "need a key" in plan
    assert gateway.config == gateway.first_config and not gateway.data_dir.exists()

    assert "a test turn is recalled" in gateway.memdock("setup", "openclaw", "--borrow-model", "-y")
    assert gateway.config["plugins"]["allow"] == ["telegram", "memdock"]
    assert "slots" not in gateway.config["plugins"]
    assert gateway.memdock("setup", "openclaw", "--dry-run") == "Nothing to change.\n"


def test_the_gateway_starts_the_server_and_reports(gateway):
    gateway.memdock("stop")
    gateway.configure(heartbeatSeconds=1, recallTimeoutMs=14_000)
    gateway.start()
    [node] = eventually(lambda: gateway.server("GET", "/api/v1/fleet/nodes"), PATIENCE)
    assert node["status"] == "online" and all(check["ok"] for check in node["checklist"])
    assert "memory_write" in node["tools"] and "memory_keystones_set" not in node["tools"]
    assert (gateway.workspace / "AGENTS.md").read_text() == AGENTS_MD
    eventually(lambda: "embedder" not in gateway.server("GET", "/health")["degraded"], PATIENCE)
    assert "No problems found" in gateway.memdock("doctor")


def test_a_fact_from_one_session_reaches_the_model_in_another(gateway):
    rule = {"doc_id": "no-secrets", "title": "Secrets", "content": "Never print a password."}
    gateway.server("POST", "/api/v1/keystones", json=rule | {"scope": "tenant", "weight": "high"})
    told = gateway.ask(OWNER, "My tortoise is called Agatha.")
    assert remembered(gateway, "My tortoise is called Agatha.") == 1
    assert "Never print a password." in system_prompt(told)
    assert "skills/memdock" in system_prompt(told)

    gateway.run("openclaw", "agent", "--agent", "main", "-m", "What is my tortoise called?")
    assert "Agatha" in gateway.turns("What is my tortoise called?")[0].text


def test_the_gateways_own_chat_is_the_owners(gateway):
    text = "Remind me of the tortoise's name."
    session = "agent:main:dashboard:web"
    gateway.call("chat.send", sessionKey=session, message=text, idempotencyKey="web-1")
    assert "Agatha" in eventually(lambda: gateway.turns(text), PATIENCE)[0].text
    assert remembered(gateway, text) == 1


def test_recall_leaves_the_system_prompt_as_it_is(gateway):
    texts = ("How old is my tortoise?", "Explain TCP.", "Hi there")
    asked = [gateway.ask_by_http(text, session="explicit:steady") for text in texts]
    assert "Agatha" in asked[0].text
    assert len({system_prompt(request) for request in asked}) == 1


def test_the_model_gets_an_allergy_a_change_and_a_standing_instruction(gateway):
    allergy, rule = "I am severely allergic to peanuts.", "Keep answers short. No emojis."
    bosses = ("My boss is Martin", "im reporting to Kwame now")
    for number, text in enumerate((allergy, *bosses, rule)):
        gateway.ask_by_http(text, session=f"explicit:told-{number}")
        assert remembered(gateway, text)
    eventually(lambda: not gateway.server("GET", "/facts")["backlog"], PATIENCE)

    prompts = ("order me a thai takeaway", "who is my boss", "why is the sky blue")
    takeaway, boss, anything = (
        gateway.ask_by_http(each, session="explicit:needs") for each in prompts
    )
    assert allergy in system_prompt(takeaway) and takeaway.text.count(allergy) == 1
    assert bosses[1] in boss.text.partition(bosses[0])[2]
    assert rule in system_prompt(anything)
    assert len({system_prompt(each) for each in (takeaway, boss, anything)}) == 1
    assert allergy in gateway.chat(OWNER, "/memory profile")
    assert "peanuts" not in gateway.ask(STRANGER, "order me a satay").text


def test_a_second_sender_and_a_group_do_not_see_it(gateway):
    assert "Agatha" not in gateway.ask(STRANGER, "What is the name of my tortoise?").text
    assert "Agatha" not in gateway.ask(OWNER, "What do I call my tortoise?", GROUP).text
    assert "Agatha" not in gateway.ask_by_http("Name my tortoise.", user=str(OWNER)).text
    assert "Agatha" not in gateway.ask_by_http("Name the tortoise.").text
    assert remembered(gateway, "What is the name of my tortoise?", "default/user:telegram:1002")
    assert remembered(gateway, "What do I call my tortoise?", "default/group:telegram:-100500")


def test_a_second_senders_agent_cannot_read_the_owners_transcript(gateway):
    owners = {"sessionKey": f"agent:main:telegram:direct:{OWNER}"}
    read = partial(tool_result, gateway, name="tool_call", id="sessions_history", args=owners)
    assert "Agatha" in read(OWNER)
    assert "Agatha" not in read(STRANGER)


def test_tools_work_and_keep_to_the_same_memory(gateway):
    written = tool_result(gateway, OWNER, "memory_write", content="The boiler code is 7741.")
    assert json.loads(written)["agent_id"] == "main"
    assert "7741" in tool_result(gateway, OWNER, "memory_recall", query="boiler code")
    for sender, chat in ((STRANGER, None), (OWNER, GROUP)):
        result = tool_result(gateway, sender, "memory_recall", chat, query="boiler code")
        assert "results" in result and not mentions(result, "7741")


def test_a_subagent_recalls_from_its_parents_memory_and_is_not_stored(gateway):
    spawn = {"task": "Find out my tortoise's name, child.", "expectsCompletionMessage": False}
    gateway.reply_once(ToolCall("tool_call", {"id": "sessions_spawn", "args": spawn}))
    gateway.ask_by_http("Delegate this.", session="explicit:parent")
    child = eventually(lambda: gateway.turns("name, child."), PATIENCE)[0]
    assert "Agatha" in child.text


def test_the_chat_command_shows_and_forgets(gateway):
    assert not mentions(gateway.chat(STRANGER, "/memory boiler"), "7741")
    short_id = re.search(r"([0-9a-f]{8}) .*7741", gateway.chat(OWNER, "/memory boiler"))[1]
    assert "Nothing was removed" in gateway.chat(STRANGER, f"/memory forget {short_id}")
    assert "Forgot 1" in gateway.chat(OWNER, f"/memory forget {short_id}")
    assert "The boiler code is 7741." not in gateway.stored()


def test_a_fact_corrected_in_the_dashboard_reaches_the_model_only_as_corrected(gateway):
    told = "My flight to Berlin leaves on Tuesday at 9am."
    for text, reply, session in (
        (told, "Noted: Berlin, Tuesday, 9am.", "explicit:booking"),
        ("When do I fly to Berlin?", "Your flight is on Tuesday at 9am.", "explicit:checking"),
    ):
        gateway.reply_once(reply)
        assert "Tuesday at 9am" in gateway.ask_by_http(text, session=session).text
        assert remembered(gateway, reply)

    [fact] = (m for m in gateway.server("GET", "/memories")["items"] if m["content"] == told)
    pid_file = PidFile.read(gateway.data_dir)
    with closing(visitor(pid_file, pid_file.token)) as browser:
        edit = form(browser, f"/ui/memory?id={fact['id']}", "edit")
        saved = edit.send(content=told.replace("Tuesday", "Thursday"))
        assert [step.status_code for step in saved.history] == [303]

    gateway.ask_by_http("Thanks, that is all for now.", session="explicit:booking")
    assert remembered(gateway, "Thanks, that is all for now.")
    asked = gateway.ask(OWNER, "Which day is my flight to Berlin?")
    assert "Thursday at 9am" in asked.text and not re.search("Tuesday(,| at) 9am", asked.text)
    assert "Tuesday" not in str(gateway.stored())


def test_a_failed_turn_is_not_stored(gateway):
    gateway.reply_once(Status(400))
    with pytest.raises(httpx2.HTTPStatusError):
        gateway.ask_by_http("This turn fails.", session="explicit:failing")
    gateway.ask(OWNER, "This turn works.")
    assert remembered(gateway, "This turn works.")
    assert not [text for text in gateway.stored() if "fails" in text or "child" in text]


def test_signed_commands_complete(gateway):
    assert gateway.command("ping")["result"]["pong"]
    educated = gateway.command("educate", prompt="Answer in Português. ☀")
    assert (educated["status"], educated["result"]["verified"]) == ("done", 1)
    assert (gateway.workspace / "AGENTS.md").read_text().startswith(AGENTS_MD)
    assert "Answer in Português. ☀" in system_prompt(gateway.ask_by_http("Olá", user="new"))
    for command in ("restart", "deploy"):
        assert "does not set allow" in gateway.command(command)["result"]["error"]
    assert gateway.call("memdock.status")["server"] == "ok"


def test_the_server_borrows_the_gateways_model(gateway):
    asked = {"arguments": {"query": "tortoise", "include_brief": True}}
    answer = gateway.server("POST", "/tools/memory_recall", json=asked)
    assert answer["brief"]["summary"] == BORROWED_REPLY
    assert gateway.http("POST", "/memdock/v1/chat/completions", json={}).status_code == 401


def test_a_turn_made_while_the_server_is_down_arrives_once_after_a_restart(gateway):
    lock = folder_lock(gateway.data_dir)  # while it is held, no server starts
    while not lock.is_locked:
        gateway.memdock("stop")
        with suppress(Timeout):
            lock.acquire(timeout=0.1)
    try:
        assert gateway.chat(OWNER, "My canoe is called Petrel.") == "ok"
        [waiting] = eventually(gateway.spooled, PATIENCE)
        gateway.stop()
    finally:
        lock.release()
    # As if the first delivery's answer had been lost.
    waiting.with_name(f"{waiting.stem}-again.json").write_bytes(waiting.read_bytes())

    gateway.memdock("setup", "openclaw", "--context-engine", "--memory-slot", "--yes")
    gateway.configure(allowRestart=True, allowDeploy=True)
    with (gateway.home / "plugin" / "skills" / "memdock" / "SKILL.md").open("a") as skill:
        skill.write("An older version.\n")
    gateway.start()
    assert remembered(gateway, "My canoe is called Petrel.") == 1


def test_as_the_context_engine_it_remembers_across_sessions(gateway):
    told = gateway.ask(OWNER, "My sister lives in Tartu.")
    assert "under the anvil" in system_prompt(told) and "limericks" in system_prompt(told)
    assert remembered(gateway, "My sister lives in Tartu.") == 1
    asked = gateway.ask_by_http("Where does my sister live?", session="explicit:other")
    assert "Tartu" in asked.text
    assert remembered(gateway, "Where does my sister live?") == 1
    assert system_prompt(gateway.ask(OWNER, "What is my tortoise called now?")) == system_prompt(
        told
    )
    assert "Tartu" not in gateway.ask(STRANGER, "Where does my sister live now?").text
    assert "Tartu" not in gateway.ask(OWNER, "In which town is my sister?", GROUP).text
    assert "Tartu" in tool_result(gateway, OWNER, "memory_recall", query="sister")

    # Only a turn that ran in the engine waits for the flush cadence.
    with closing(sqlite3.connect(gateway.data_dir / "ledger.sqlite")) as ledger:
        last = (
            "SELECT options FROM changes JOIN memories USING (row) WHERE content LIKE '%in Tartu.'"
        )
        assert json.loads(ledger.execute(last).fetchone()[0]) == {"defer": True}
    assert "ompact" in gateway.chat(OWNER, "/compact")
    assert "quarantin" not in gateway.log


def test_deploy_installs_the_packaged_plugin_and_restarts(gateway):
    starts = gateway.log.count("[gateway] ready")
    deployed = gateway.command("deploy")
    assert deployed["status"] == "done" and deployed["result"]["changed"]
    eventually(lambda: gateway.log.count("[gateway] ready") > starts, PATIENCE)
    gateway.wait_until_ready()
    assert gateway.command("ping")["status"] == "done"
    assert gateway.call("memdock.deploy.status")["up_to_date"]


def test_its_transcripts_import_into_a_fresh_server(gateway, new_server):
    fresh = new_server().start()
    fresh.cli("import", gateway.state)
    assert eventually(lambda: "My tortoise is called Agatha." in fresh.found("tortoise"))
    assert eventually(lambda: "under the anvil" in str(fresh.found("spare key")))
    assert not [text for text in fresh.contents() if "fails" in text or "child" in text]
    for place, asked in (
        ("default/user:telegram:1002", "What is the name of my tortoise?"),
        ("default/group:telegram:-100500", "What do I call my tortoise?"),
    ):
        found = eventually(partial(fresh.found, "tortoise", namespace=place))
        assert asked in found and "Agatha" not in str(fresh.contents(namespace=place))
        assert asked not in fresh.contents()

    gateway.memdock("import", str(gateway.state))
    assert gateway.stored().count("My tortoise is called Agatha.") == 1
    assert gateway.stored().count("My sister lives in Tartu.") == 1


def test_undo_restores_the_configuration(gateway):
    gateway.stop()
    gateway.memdock("setup", "openclaw", "--undo", "--yes")
    config = gateway.config
    assert "memdock" not in json.dumps([config["plugins"], config.get("session")])
    assert "dmScope" not in config.get("session", {}) and "visibility" not in json.dumps(config)
    assert config["plugins"]["allow"] == ["telegram"] and not gateway.home.exists()
    assert "MEMORY_LLM_PROVIDER" not in dotenv_values(gateway.data_dir / ".env")
    assert "revoked" in gateway.memdock("keys", "list")
    assert "not connected" in gateway.memdock("doctor", check=False)
