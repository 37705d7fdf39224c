from memory_server.operations.keystones.tools import MAX_RULES
from tests.dashboard.browsing import form, run, words

AGENTS, KEYSTONES = "/ui/fleet/agents", "/ui/fleet/keystones"


def add_rule(tenant, doc_id="fridays", **fields):
    rule = {"title": "Fridays", "content": "Never deploy then.", "weight": "med"} | fields
    run(tenant, "keystone_add", doc_id=doc_id, **rule)


def rules(tenant):
    return {each["doc_id"]: each["fields"] for each in run(tenant, "keystone_list")}


def warnings(tenant):
    listed = run(tenant, "keystone_list")
    return {each["doc_id"]: each["warning"] for each in listed if each["warning"]}


def standing(tenant, agent_id):
    agent = tenant.rest("GET", f"/agents/{agent_id}")
    return agent["trust_level"], agent["fleet_id"]


def test_an_older_tab_does_not_lift_an_agents_block(browser, tenant):
    tenant.agent("scout")
    older = form(browser, AGENTS, "govern")
    run(tenant, "agent_update", agent_id="scout", trust_level=0)
    assert older.send(fleet_id=" ops ").is_success
    assert older.send(trust_level="2").status_code == 409
    assert standing(tenant, "scout") == (0, "ops")


def test_a_refused_form_saves_none_of_its_fields_and_keeps_them(browser, tenant):
    tenant.agent("scout")
    refused = form(browser, AGENTS, "govern").send(trust_level="3", fleet_id="x" * 600)
    assert "“Home fleet” must have at most 512 characters." in words(refused)
    assert standing(tenant, "scout") == (1, None)
    form(browser, refused, "govern").send(fleet_id="ops")
    assert standing(tenant, "scout") == (3, "ops")


def test_a_cleared_fleet_outlasts_the_heartbeat(browser, tenant):
    beat = {"node_name": "laptop", "fleet_id": "ops", "agents": [{"agentId": "scout"}]}
    tenant.write("The office opens at nine.", agent_id="scout")
    tenant.rest("POST", "/fleet/heartbeat", beat)
    assert standing(tenant, "scout") == (1, "ops")
    form(browser, AGENTS, "govern").send(fleet_id="")
    tenant.rest("POST", "/fleet/heartbeat", beat)
    tenant.write("The office closes at five.", agent_id="scout")
    assert standing(tenant, "scout") == (1, None)


def test_an_empty_education_is_sent_to_clear_the_last(browser, tenant):
    tenant.rest("POST", "/fleet/heartbeat", {"node_name": "laptop"})
    assert form(browser, "/ui/fleet", "send", command="educate").send(prompt="").is_success
    assert tenant.rest("GET", "/fleet/commands")[0]["payload"] == {"prompt": ""}


def test_a_new_keystone_does_not_replace_one_of_its_id(browser, tenant):
    add_rule(tenant)
    before, new = rules(tenant), form(browser, KEYSTONES, "add")
    refused = new.send(doc_id="fridays", title="Other", content="Be brief.")
    assert "“Id” is in use by the keystone “Fridays”" in words(refused)
    assert rules(tenant) == before
    refused = form(browser, refused, "add").send(doc_id="Be brief")
    assert "“Id” takes up to 100 lower-case letters" in words(refused)
    form(browser, refused, "add").send(doc_id="brief")
    assert rules(tenant)["brief"]["content"] == "Be brief."


def test_an_older_tab_neither_reverts_deletes_nor_revives_a_keystone(browser, tenant):
    add_rule(tenant, fleet_id="ops")
    edit = form(browser, KEYSTONES + "?edit=fridays", "update")
    delete = form(browser, KEYSTONES, "delete")
    run(tenant, "keystone_update", doc_id="fridays", content="Nor on Mondays.")
    assert edit.send(weight="high", fleet_id="").is_success
    assert delete.send().status_code == 409
    kept = rules(tenant)["fridays"]
    assert (kept["content"], kept["weight"], kept["fleet_id"]) == ("Nor on Mondays.", "high", None)

    form(browser, KEYSTONES, "delete").send()
    refused = edit.send(content="Only before noon.")
    assert "has been deleted" in words(refused) and rules(tenant) == {}
    assert form(browser, refused, "add")["content"] == "Only before noon."


def test_a_keystone_reaches_its_agent_or_has_a_warning(browser, tenant):
    scout = tenant.agent("scout", "ops")
    add_rule(tenant, "spaced", agent_id="scout ", fleet_id=" ops")
    add_rule(tenant, "second-fleet", agent_id="scout", fleet_id="sales")
    add_rule(tenant, "two-fleets", fleet_id="ops, sales")
    add_rule(tenant, "mistyped", agent_id="scoot")
    assert [rule["doc_id"] for rule in scout.tool("keystones")["rules"]] == ["spaced"]
    assert warnings(tenant).keys() == {"second-fleet", "two-fleets", "mistyped"}
    assert "its home fleet is not “sales”" in words(browser.get(KEYSTONES))

    for number in range(MAX_RULES - 1):
        add_rule(tenant, f"rule-{number}", weight="high")
    assert len(warnings(tenant)) == 3
    add_rule(tenant, "last", weight="low")
    assert "last" not in [rule["doc_id"] for rule in scout.tool("keystones")["rules"]]
    assert warnings(tenant)["last"].startswith("Not given to scout:")


def test_a_skill_is_reached_and_shown_whole_as_text(browser, tenant):
    body = "# Deploy\n\n" + 'Run "make all" first.\n' * 1800 + "The end."
    skill = {"collection": "skills", "doc_id": "deploy", "data": {"content": body}}
    tenant.new_key(namespace="tools").tool("doc", op="write", **skill)
    assert run(tenant, "namespace_list") == {"tools": 0}
    assert run(tenant.new_key(namespace="other"), "namespace_list") == {}
    assert "doc=deploy" in browser.get("/ui/fleet/documents?ns=tools").text
    shown = browser.get("/ui/fleet/documents?ns=tools&collection=skills&doc=deploy")
    assert " ".join(body.split()) in words(shown)


def test_the_audit_log_records_attributes_names_and_finds(browser, tenant):
    def found(search):
        listed = run(tenant, "browse_audit", search=search)
        assert listed["total"] == len(listed["entries"])
        return [
            (e["action"], e["name"] or e["resource_id"], e["agent_id"]) for e in listed["entries"]
        ]

    tenant.agent("scout")
    tenant.rest("POST", "/fleet/heartbeat", {"node_name": "laptop"})
    form(browser, "/ui/fleet", "remove").send()
    assert found("Laptop") == [("node_remove", "laptop", None)]

    rule = "never-deploy-on-a-friday-afternoon"
    form(browser, KEYSTONES + "?as=scout", "add").send(doc_id=rule, title="No", content="Never.")
    assert found("keystone scout") == [("keystone_set", rule, "scout")]
    shown = words(browser.get("/ui/fleet/audit?action=keystone_set"))
    assert f"{rule} just now by scout , with the key {tenant.key[:8]}" in shown
    assert "laptop" not in shown


def test_the_audit_log_shows_no_private_or_forgotten_text(tenant):
    ann = tenant.agent("ann")
    diary = ann.write("The diary is in the attic.", visibility="scope_agent")
    ladder = ann.write("The ladder is in the attic.")
    for memory_id in (diary, ladder):
        ann.tool("manage", op="update", memory_id=memory_id, pinned=True)
    [entry] = run(tenant, "browse_audit", search="attic")["entries"]
    assert entry["name"] == "The ladder is in the attic."
    run(tenant, "forget", id=ladder)
    assert run(tenant, "browse_audit", search="attic")["total"] == 0
    assert "attic" not in str(run(tenant, "browse_audit"))


def test_the_audit_log_names_a_changed_fact_by_its_memory(browser, tenant):
    line = run(tenant, "add_fact", text="The ladder is in the attic.")
    run(tenant, "unpin_fact", id=line["id"])
    page = browser.get("/ui/fleet/audit?q=ladder")
    assert "Unpin fact The ladder is in the attic." in words(page)
    assert f'id={line["source_id"]}"' in page.text
    run(tenant, "forget", id=line["source_id"])
    assert "ladder" not in str(run(tenant, "browse_audit"))


def test_a_node_without_a_key_says_why_it_takes_no_command(server):
    server.call("POST", "/api/v1/fleet/heartbeat", json={"node_name": "keyless"})
    page = server.http.get("/ui/fleet")
    [card] = (x for x in page.text.split("<section") if "<h2>keyless" in x)
    assert "It takes no commands" in card and "Ping" not in card
