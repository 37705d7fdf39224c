"""Requests as MemCraft's plugin 0.1.0 and Caura's 2.16.1 make them."""

from memory_server.access.keys import Keys
from tests.server import assistant, user


def test_memcraft_stores_at_session_end_and_recalls_in_the_next(server, namespace):
    where = {"agent_id": "main", "namespace": namespace}
    session = {"session_id": "8da6d4e1-7257-4634-b107-0e8336791e51", "trigger": "session_end"}
    said = [user("My tortoise is Agatha"), assistant("Noted.")]
    server.call("POST", "/store", json=where | session | {"messages": said})
    query = "What is my tortoise called?"
    asked = {"query": query, "top_k": 5, "session_id": None, "messages": [user(query)]}
    assert "Agatha" in server.call("POST", "/retrieve", json=where | asked)["memory_context"]


def test_caura_starts_up_passes_its_smoke_test_and_recalls(server, namespace):
    tenant_key = Keys(server.ledger().database).create(namespace)

    def call(method, path, body=None, key=tenant_key, **params):
        response = server.http.request(
            method, f"/api/v1/{path}", json=body, params=params, headers={"X-API-Key": key}
        )
        return response.raise_for_status().content and response.json()

    verified = server.call("POST", "/api/v1/auth/verify", json={"key": tenant_key})
    tenant = {"tenant_id": verified["tenant_id"]}
    text = "memclaw-smoke-1798885991895"
    probe = {"agent_id": "__health_check__", "memory_type": "fact", "tags": ["__smoke_test__"]}
    written = call("POST", "memories", tenant | probe | {"content": text})
    [found] = call("POST", "search", tenant | {"query": text, "top_k": 1})["items"]
    assert found.get("score", found["similarity"]) >= 0.7
    call("DELETE", f"memories/{written['id']}", **tenant)

    key = call("POST", "admin/agent-keys/provision", {"agent_id": "main"})["raw_key"]
    agent = tenant | {"agent_id": "main", "fleet_id": "f1"}
    assert call("GET", "memclaw/keystones", key=key, **agent) == []
    assert call("POST", "skills/installable", tenant | {"fleet_id": "f1", "limit": 1000}) == []
    call("POST", "memories", agent | {"content": "The boiler service is in March"}, key)
    asked = tenant | {"query": "When is the boiler due?", "top_k": 5, "filter_agent_id": "main"}
    assert "March" in call("POST", "search", asked, key)["items"][0]["content"]
