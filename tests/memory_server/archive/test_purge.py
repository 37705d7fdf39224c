from tests.server import user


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
