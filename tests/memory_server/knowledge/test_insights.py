import pytest

from tests.server import eventually


def cited(report):
    return [set(finding["related_memory_ids"]) for finding in report["findings"]]


def test_a_contradiction_is_saved_once_and_goes_with_its_source(ada):
    old, new = ada.write("Maya Lin lives in Tartu"), ada.write("Maya Lin lives in Porto")
    ada.write("Omar Haddad lives in Lyon")
    report = ada.insights("contradictions")
    assert (report["mode"], cited(report)) == ("rules", [{old["id"], new["id"]}])
    [saved] = report["insight_memory_ids"]
    assert ada.read({"id": saved})["visibility"] == "scope_agent"
    assert ada.insights("contradictions")["insight_memory_ids"] == [saved]
    ada.delete(old)
    assert ada.request("GET", f"/memories/{saved}").status_code == 404
    assert ada.insights("contradictions")["findings"] == []


def test_stale_and_patterns(ada):
    old = ada.write("The fax line is in room 12", reference_datetime="2020-01-01T00:00:00Z")
    topic = [ada.write(f"Our Kafka {what}") for what in ("lags", "costs more", "lost a broker")]
    assert cited(ada.insights("stale")) == [{old["id"]}]
    first = ada.insights("patterns")
    assert cited(first) == [{memory["id"] for memory in topic}]
    ada.write("Our Kafka needs an upgrade")
    assert len(cited(ada.insights("patterns"))[0]) == 4
    assert ada.read({"id": first["insight_memory_ids"][0]})["status"] == "outdated"


def test_discover_groups_by_meaning(server, ada):
    meals = (
        "bake sourdough bread",
        "roast garlic potatoes",
        "simmer tomato soup",
        "fry onions",
        "grill fish",
    )
    faults = (
        "disk is full",
        "query timed out",
        "replica lags",
        "index is corrupt",
        "backup failed",
    )
    groups = [
        {ada.write(f"For dinner we {meal}")["id"] for meal in meals},
        {ada.write(f"The database server's {fault}")["id"] for fault in faults},
    ]
    server.store("ok", namespace=ada.namespace)  # returns once the index has caught up
    found = cited(ada.insights("discover"))
    assert len(found) == 2 and all(group in found for group in groups)


def test_divergence_reads_no_private_memory_and_widens_no_audience(ada):
    lead = ada.other("lead", "red", trust=2)
    views = [
        ada.other("red", "red").write("Globex wants monthly invoices"),
        ada.other("blue", "blue").write("Globex wants yearly invoices"),
    ]
    ada.write("Globex is about to be sued", visibility="scope_agent")
    report = lead.insights("divergence", scope="all")
    assert cited(report) == [{memory["id"] for memory in views}]
    assert "sued" not in str(report)
    assert lead.read({"id": report["insight_memory_ids"][0]})["visibility"] == "scope_agent"


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"focus": "divergence"}, 422),
        ({"focus": "gossip"}, 422),
        ({"focus": "stale", "scope": "fleet"}, 422),
        ({"focus": "stale", "scope": "all"}, 403),
    ],
)
def test_refuses(ada, fields, status):
    assert ada.request("POST", "/insights/generate", **fields).status_code == status


def test_outcomes_move_weights_within_bounds(ada):
    high, low = (
        ada.write("Deploy with the script", weight=0.95),
        ada.write("Skip the tests", weight=0.1),
    )
    others = ada.other("bob").write("Deploy on Fridays only")
    report = ada.evolve("success", high, high, others)
    assert [each["new_weight"] for each in report["weight_adjustments"]] == [1]
    assert (report["out_of_scope_count"], report["rules_generated"]) == (1, [])
    ada.evolve("failure", low)
    assert [ada.read(each)["weight"] for each in (high, low, others)] == [1, 0.05, 0.5]


def test_a_failure_leaves_a_rule_and_shows_in_insights(ada):
    memory = ada.write("Deploy Atlas without a canary", weight=0.4)
    assert ada.search("Atlas canary")
    report = ada.evolve("failure", memory)
    rule = ada.read({"id": report["rules_generated"][0]["rule_memory_id"]})
    assert rule["memory_type"] == "rule" and "Atlas" in rule["content"]
    expected = [{memory["id"]}, {report["outcome_id"]}]
    eventually(lambda: cited(ada.insights("failures")) == expected)
    ada.delete(memory)
    assert ada.request("GET", f"/memories/{rule['id']}").status_code == 404


def test_a_rule_drawn_from_a_private_memory_stays_private(ada):
    lead = ada.other("lead", "red", trust=2)
    secret = lead.write("Nightjar ships in May", visibility="scope_agent")
    report = lead.evolve("failure", secret, scope="all")
    assert ada.read({"id": report["outcome_id"]})["visibility"] == "scope_org"
    rule = report["rules_generated"][0]["rule_memory_id"]
    assert ada.request("GET", f"/memories/{rule}").status_code == 404
    hidden = ada.evolve("failure", secret)
    assert hidden["rule_skipped_reason"] == "no_memories_fetched"
    assert hidden["weight_adjustment_skipped_reason"] == "all_out_of_scope"


def test_the_label_of_an_outcome_is_no_topic(ada):
    for what in ("lagged", "stalled", "crashed"):
        ada.evolve("failure", outcome=f"the checkout {what}")
    assert ada.insights("failures")["summary"] == "Failures were reported about checkout"
    assert ada.insights("patterns")["summary"] == "checkout keeps coming up"
