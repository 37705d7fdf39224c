"""Caura's Interviewer, unmodified, against a local server."""

import json

import pytest
from caura_client import AuthError, Caura, CauraAPIError
from caura_client.interviewer.discovery import transcript_from_path
from caura_client.interviewer.runner import RunConfig, run_file

from tests.server import eventually

LINES = [
    ("user", "The nightly export to the warehouse times out after the schema change we made."),
    ("assistant", "The export lacked an index on shipped_at, so I added one and it now finishes."),
    ("user", "Good, and from now on please run the export against the replica, not the primary."),
]


@pytest.fixture
def caura(server, tenant):
    tenant.rest("PUT", "/settings", {"interviewer": {"enabled": True}})
    with Caura(tenant.key, tenant_id=tenant.name, base_url=server.url) as client:
        yield client


def submit(caura, *numbers, agent_id="clerk", event=(), **fields):
    events = [
        {"seq": n, "ts": "2026-03-01T10:00:00Z", "role": "user", "kind": "prompt"}
        | {"content": f"Crate {n} holds lemons", **dict(event)}
        for n in numbers
    ]
    window = {"cursor_from": min(numbers), "cursor_to": max(numbers), **fields}
    return caura.submit_interview(node_id="dock", agent_id=agent_id, events=events, **window)


def test_a_growing_transcript_is_stored_once_in_its_fleet(tenant, caura, tmp_path):
    path = tmp_path / "session.jsonl"
    config = RunConfig(agent_id="coder", machine12="m", fleet_id="data", flush=True)

    def run(count):
        about = {"sessionId": "s", "timestamp": "2026-03-01T10:00:00Z"}
        rows = [{"type": role, "message": {"content": text}, **about} for role, text in LINES]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows[:count]))
        result = run_file(caura, transcript_from_path(path), config, windows_budget=8)
        return result.error or result.skipped_reason or result.memories_written

    assert [run(2), run(2), run(3)] == [2, "no new lines", 1]
    stored = tenant.rest("GET", "/memories", order="asc")["items"]
    assert [(each["role"], each["content"]) for each in stored] == LINES
    assert {(each["fleet_id"], each["timestamp"][:10]) for each in stored} == {
        ("data", "2026-03-01")
    }
    colleague = tenant.agent("analyst", "data")
    eventually(lambda: stored[1]["id"] in colleague.recall("which index did the export lack?"))
    assert tenant.agent("seller", "sales").recall("export index") == []


def test_a_retry_adds_nothing_and_the_watermark_only_advances(tenant, caura):
    replies = [submit(caura, 0, 1), submit(caura, 2, cursor_to=9), submit(caura, 0, 1)]
    assert [(r["memories_written"], r["watermark"]) for r in replies] == [(2, 1), (1, 9), (0, 9)]
    assert submit(caura, 10, event={"content": ""})["watermark"] == 10
    submit(caura, 11, event={"role": "tool", "tool": "scale", "outcome": "failed"})
    [last] = tenant.rest("GET", "/memories", limit=1)["items"]
    assert (last["speaker"], last["content"]) == ("scale", "Crate 11 holds lemons\nOutcome: failed")


def test_a_refused_window_stores_nothing(tenant, caura):
    submit(caura, 0, fleet_id="dock")
    for status, numbers, fields in (
        (422, (2, 1), {}),
        (422, (1, 2), {"cursor_to": 1}),
        (409, (1,), {"agent_id": "porter", "fleet_id": "dock"}),
        (409, (1,), {"agent_id": "seller", "fleet_id": "shop"}),
        (403, (1,), {"fleet_id": "shop"}),
    ):
        with pytest.raises(CauraAPIError) as refusal:
            submit(caura, *numbers, **fields)
        assert refusal.value.status_code == status
    tenant.rest("PUT", "/settings", {"interviewer": None})
    with pytest.raises(AuthError, match=r"interviewer\.enabled"):
        submit(caura, 1)
    assert tenant.rest("GET", "/memories/stats")["total"] == 1
