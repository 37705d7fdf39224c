"""Caura's own Python client, unmodified, against a local server."""

import pytest
from caura_client import AuthError, Caura, CauraAPIError, NotFoundError


@pytest.fixture
def connect(server, tenant):
    clients = []

    def make(key=tenant.key, tenant_id=tenant.name, **options):
        clients.append(Caura(key, tenant_id=tenant_id, base_url=server.url, **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


def test_it_writes_searches_and_recalls(connect):
    caura = connect(agent_id="clerk", session_id="s1")
    text = "The spring catalogue goes to print on 4 April"
    written = caura.write(text, metadata={"desk": 2}, origin={"tokens_in": 9, "turns": 1})
    assert (written.tenant_id, written.agent_id) == (caura.tenant_id, "clerk")
    assert written.metadata["desk"] == 2
    found = caura.search("when is the catalogue printed?", diagnostic=True, top_k=500)
    assert [each.id for each in found] == [written.id] and 0 < found[0].similarity <= 1
    assert found.diagnostic and found.warnings
    assert caura.search("catalogue", caller_agent_id="clerk").recall_tracked
    assert connect().search("catalogue").recall_tracked is False
    assert caura.search("catalogue", memory_type_filter="episode") == []
    brief = caura.recall("when is the catalogue printed?")
    assert "4 April" in brief.summary and brief.supporting_memories[0].id == written.id
    assert "items" not in brief.raw
    with pytest.raises(CauraAPIError, match=f"{written.id}$") as duplicate:
        caura.write(text)
    assert duplicate.value.status_code == 409


def test_an_author_filter_is_not_an_identity(tenant, connect):
    private = connect(agent_id="clerk").write("My locker code is nine", visibility="scope_agent")
    assert connect().search("locker code", filter_agent_id="clerk") == []
    assert connect().search("locker code", caller_agent_id="clerk")[0].id == private.id
    colleague = connect(tenant.agent("porter").key)
    assert colleague.search("locker code", filter_agent_id="clerk", caller_agent_id="clerk") == []


def test_it_reads_documents_health_and_counts(tenant, connect):
    document = {"collection": "shops", "doc_id": "leeds/east?1", "data": {"tills": 3}}
    tenant.rest("POST", "/documents", document)
    caura = connect(agent_id="clerk")
    caura.write("The east shop opens at eight")
    assert caura.get_document("leeds/east?1", collection="shops")["data"] == {"tills": 3}
    assert caura.health()["status"] == "ok"
    stats = caura.stats()
    assert (stats.tenant_count, stats.memory_count, stats.agent_count) == (1, 1, 1)
    with pytest.raises(NotFoundError):
        caura.get_document("york", collection="shops")


def test_refusals_are_its_auth_errors(tenant, connect):
    clerk = connect(tenant.agent("clerk", "shop").key)
    for refused in (
        lambda: connect("emk_unknown").search("anything"),
        lambda: connect(tenant_id="someone-else").search("anything"),
        lambda: clerk.search("anything", fleet_ids=["shop", "depot"]),
    ):
        with pytest.raises(AuthError):
            refused()
