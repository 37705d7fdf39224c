"""What Caura's users teach their agents to do, under Caura's tool names."""

import pytest


@pytest.fixture
def scout(tenant):
    return tenant.agent("scout", "research")


def results(client, query, **fields):
    return client.tool("caura_recall", query=query, **fields)["results"]


def test_a_finding_and_a_decision_reach_a_third_agent(tenant, scout):
    planner, support = tenant.agent("planner", "delivery"), tenant.agent("support", "delivery")
    finding = scout.tool(
        "caura_write",
        content="Harbour Foods uses MariaDB 11 in production on Hetzner. They log 3M orders a day.",
        source_uri="crm://harbour-foods/systems",
        visibility="scope_org",
    )
    assert finding["memory_type"] == "fact" and finding["title"] and finding["entity_links"]
    found = results(planner, "which clients run MariaDB, and how big?", memory_type="fact")
    assert [each["source_uri"] for each in found] == ["crm://harbour-foods/systems"]
    decision = planner.tool(
        "caura_write", content="We decided to move Harbour Foods to a hosted database in stage two."
    )
    assert decision["memory_type"] == "decision"
    found = results(support, "Harbour Foods database setup and migration plans")
    assert {each["id"] for each in found} == {finding["id"], decision["id"]}
    assert decision["id"] not in scout.recall("Harbour Foods hosted database")


def test_a_batch_is_followed_by_an_entity_lookup(scout):
    texts = [
        "Harbour Foods uses MariaDB 11 for its orders",
        "Harbour Foods ships to forty towns",
        "The buyers at Harbour Foods prefer phone calls",
        "Harbour Foods renews its contract in autumn",
    ]
    batch = scout.tool("caura_write", items=[{"content": text} for text in texts])
    assert (batch["created"], batch["duplicates"], batch["errors"]) == (4, 0, 0)
    [link] = scout.read(batch["results"][1]["id"])["entity_links"]
    entity = scout.tool("caura_entity_get", entity_id=link["entity_id"])
    assert entity["canonical_name"] == "Harbour Foods"
    assert {each["content"] for each in entity["linked_memories"]} == set(texts)
    relations = [(each["relation_type"], each["to_entity_name"]) for each in entity["relations"]]
    assert ("uses", "MariaDB 11") in relations


def test_a_new_triple_outdates_the_old_one(scout):
    person = {"canonical_name": "Noor Haddad", "entity_type": "person"}
    subject = scout.rest("POST", "/entities/upsert", person)["id"]
    triple = {"subject_entity_id": subject, "predicate": "lives_in"}
    old = scout.write("Noor Haddad lives in Ghent", **triple, object_value="Ghent")
    new = scout.tool("caura_write", content="Noor moved to Turin", **triple, object_value="Turin")
    assert new["status"] == "active"
    assert new["superseded_by"] == [
        {
            "old_memory_id": old,
            "old_status": "outdated",
            "reason": "rdf_conflict",
            "old_content_preview": "Noor Haddad lives in Ghent",
        }
    ]
    assert (scout.read(old)["status"], scout.read(old)["supersedes_id"]) == ("outdated", new["id"])
    assert scout.recall("Where does Noor Haddad live?") == [new["id"]]
    lineage = scout.tool("caura_manage", op="lineage", memory_id=old)
    assert [each["id"] for each in lineage["supersessors"]] == [new["id"]]
    lineage = scout.tool("caura_manage", op="lineage", memory_id=new["id"])
    assert lineage["superseded_by"]["id"] == old


def test_a_task_is_found_while_pending_and_then_confirmed(scout):
    task = scout.write("Send the tender to Harbour Foods", memory_type="task")
    assert scout.recall("tender", status="pending") == [task]
    scout.tool("caura_manage", op="transition", memory_id=task, status="confirmed")
    assert scout.recall("tender", status="pending") == []


def test_spellings_of_one_name_are_one_entity(scout):
    def upsert(name):
        return scout.rest("POST", "/entities/upsert", {"canonical_name": name, "entity_type": "x"})

    first, second = upsert("the new Billing Gateway"), upsert("billing  gateway")
    assert first["id"] == second["id"] and len(second["attributes"]["_aliases"]) == 2
    assert upsert("OpenTofu")["id"] == upsert("Open Tofu")["id"]
    assert upsert("New Haven")["id"] != upsert("Haven")["id"]


def test_long_content_is_chunked_only_where_the_tenant_asks(tenant, scout):
    text = " ".join(
        f"Bay {n} of the depot holds {n * 7} pallets of tinned fruit." for n in range(50)
    )
    scout.write(text)
    assert len(scout.listed()) == 1
    tenant.rest("PUT", "/settings", {"chunking": {"auto_chunk_enabled": True}})
    parent = scout.tool("caura_write", content=text + " Bay 50 is empty.")
    assert parent["metadata"]["auto_chunked"]
    assert len(scout.tool("caura_manage", op="lineage", memory_id=parent["id"])["derived"]) > 1


def test_outcomes_move_weights_and_insights_report_failures(scout):
    advice = scout.write("Restart the scanner to clear a jam", weight=0.4)
    scout.recall("scanner jam")
    report = {"outcome": "The jam stayed", "outcome_type": "failure", "related_ids": [advice]}
    evolved = scout.tool("caura_evolve", **report)
    assert scout.read(advice)["weight"] == 0.25
    assert scout.read(evolved["rules_generated"][0]["rule_memory_id"])["memory_type"] == "rule"
    findings = scout.tool("caura_insights", focus="failures")["findings"]
    assert any(advice in finding["related_memory_ids"] for finding in findings)
