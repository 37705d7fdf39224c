import json

import pytest

from memory_server.http.wire import MAX_BODY_BYTES

GOOD = {"content": "This one is fine"}


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/store", {"messages": []}, 400, "messages"),
        ("/store", {"messages": "hello"}, 422, "messages"),
        ("/store", {"messages": [GOOD, {"content": 5}]}, 422, "messages.1.content"),
        ("/store", {"messages": [GOOD, {"timestamp": "03/04/21"}]}, 422, "messages.1.timestamp"),
        ("/store", {"messages": [GOOD], "session_id": ["a"]}, 422, "session_id"),
        ("/store", {"messages": [GOOD] * 20_001}, 422, "messages"),
        ("/store", {"messages": [{"content": "x" * 1_000_001}]}, 422, "messages.0.content"),
        ("/store", {"messages": [{"id": 1, "content": c} for c in "ab"]}, 409, "id"),
        ("/retrieve", {"query": "x", "top_k": "many"}, 422, "top_k"),
        ("/retrieve", {"query": "x", "only_session": True}, 422, "session_id"),
        ("/retrieve", {"query": "x", "store": "other"}, 422, "hybrid_memory"),
        ("/nowhere", {}, 404, "Not Found"),
        ("/health", {}, 405, "Method"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(server, namespace, path, body, status, named):
    response = server.http.post(path, json={"namespace": namespace, **body})
    assert response.status_code == status
    assert named in response.json()["error"]["message"]
    assert response.json()["detail"] == response.json()["error"]["message"]
    assert server.contents(namespace=namespace) == []


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"\xff\xfe{}", b'{"a":' * 100_000, b'{"a": NaN}'], ids=range(5)
)
def test_a_body_that_is_no_json_object_is_refused(server, body):
    response = server.http.post("/store", content=body)
    assert response.status_code == 422
    assert response.json()["error"]["message"].startswith("body:")


def test_a_body_past_the_limit_is_refused(server):
    parts = (b" " * 2**20 for _ in range(MAX_BODY_BYTES // 2**20 + 1))
    assert server.http.post("/store", content=parts).status_code == 413


def test_a_byte_order_mark_changes_nothing(server, namespace):
    body = json.dumps({"namespace": namespace, "messages": [GOOD]}).encode("utf-8-sig")
    assert server.call("POST", "/store", content=body)["stored"]


def test_memcraft_clients_get_the_fields_that_they_read(server, namespace):
    stored = server.store("A heron at dawn", namespace=namespace, trigger="session_end")
    assert stored["item_id"] == stored["id"] == stored["ids"][0]
    listed = server.call("GET", "/memories", params={"namespace": namespace})
    [item] = listed["items"]
    assert (
        item["summary"] == item["compressed_memory"] == item["display"]["body"] == "A heron at dawn"
    )
    assert (item["source"], item["namespace"]) == ("session_end", namespace)
    stats = listed["stats"]
    assert (stats["total_documents"], stats["avg_document_length"]) == (1, 15)
    assert len(stats["recent_7d_daily"]) == 7
    assert stats["recent_7d_total"] == 1
    assert stats["unique_terms"] >= 2
    health = server.health()
    assert (health["ok"], health["memory_store_module"]) == (True, "hybrid_memory")
    assert health["stats"]["namespaces"][namespace] == 1


def test_the_openapi_document_describes_the_routes(server):
    document = server.call("GET", "/openapi.json")
    assert {"/store", "/retrieve", "/memories", "/memories/{id}", "/health"} <= set(
        document["paths"]
    )
    assert "max_chars" in document["components"]["schemas"]["RetrieveRequest"]["properties"]
    assert "POST /store" in server.http.get("/docs").text
