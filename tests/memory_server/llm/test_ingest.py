"""What a poor or capped model does to writes, through a server whose store needs it."""

import secrets

import pytest

from tests.scripted_llm import HANG, ScriptedLLM, Status
from tests.server import assistant, eventually, user

NOTE = {"keywords": ["seen"], "context": "A sighting", "tags": [], "should_evolve": False}


@pytest.fixture
def llm():
    with ScriptedLLM() as model:
        model.default = NOTE
        yield model


def test_a_hundred_turns_with_a_cap_of_five_calls(new_server, llm):
    settings = {"MEMORY_STORE_MODULE": "amem_memory", "MEMORY_LLM_DAILY_CALLS": "5"}
    server, token = new_server(**settings, **llm.env()).start(), secrets.token_hex(20)
    turns = [f"I saw ship {1000 + number}" for number in range(100)]
    server.store(f"export DEMO_API_TOKEN={token}", wait=False)
    for text in turns:
        server.store(user(text), assistant("Nice"), wait=False)

    eventually(lambda: "daily cap of 5" in str(server.health()["degraded"]))
    eventually(lambda: server.health()["llm_usage"]["amem_memory"]["calls"] == 5)
    assert all(text in server.found(text.split()[-1]) for text in turns)
    assert len(llm.requests) == 5
    assert llm.asked("DEMO_API_TOKEN") and not llm.asked(token)


def test_bad_output_loses_and_duplicates_no_write(new_server, llm):
    settings = {"MEMORY_STORE_MODULE": "amem_memory", "MEMORY_LLM_TIMEOUT_MS": "500"}
    server = new_server(**settings, **llm.env(), MEMORY_LLM_RETRIES="0").start()
    cases = {  # each with what /health then shows
        "tortoise": ('{"keywords": ["a", "b"], "context": "hal', ""),
        "violin": ('```json\n{"keywords": ["a"], "context": "b", "tags": []}\n```', ""),
        "glacier": ('<think>{hmm}</think>{"keywords": ["a"], "context": "b", "tags": []}', ""),
        "harbour": ("I think {so}, or {not}", "malformed"),
        "cactus": ("{}", "malformed"),
        "volcano": (Status(429), "429"),
        "lantern": (HANG, "no reply"),
    }

    def times_found(word):
        return sum(word in text for text in server.found(word))

    for word, (llm.default, shown) in cases.items():
        server.store(f"Today I saw a {word}", wait=False)
        eventually(lambda word=word: llm.asked(word))
        eventually(lambda shown=shown: shown in str(server.health()["degraded"]))
        assert times_found(word) == 1
        llm.default = NOTE
        eventually(lambda: not server.health()["backlog"])
    assert server.retrieve("lantern")["answered_by"] == "amem_memory"
    assert [times_found(word) for word in cases] == [1] * len(cases)
