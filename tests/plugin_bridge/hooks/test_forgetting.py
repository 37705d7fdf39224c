"""A project's replies that repeat a memory of the user's own."""

import pytest

from memory_server.api import project_of
from tests.mcp_client import over_stdio

FACT = "My staging PIN is 448817"
REPEAT, OTHER = "Your staging PIN is 448817.", "The build takes four minutes."
CHANGES = {
    "forget": lambda id: ("DELETE", f"/api/v1/memories/{id}", None),
    "edit": lambda id: ("PATCH", f"/api/v1/memories/{id}", {"content": "My staging PIN is 990022"}),
    "purge": lambda id: ("POST", "/purge", {"ids": [id]}),
}


@pytest.fixture
def told(coder, shop):
    (memory_id,) = coder.store(None, FACT)["ids"]
    assert FACT in coder.ask(shop, "one", "what is my staging PIN")
    return memory_id


def change(coder, how, memory_id):
    method, path, body = CHANGES[how](memory_id)
    coder.server.http.request(method, path, json=body, headers=coder.headers).raise_for_status()


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize("captured_late", [False, True])
def test_they_are_hidden_and_the_rest_stays(coder, shop, told, how, captured_late):
    steps = [
        lambda: coder.reply(shop, "one", f"{REPEAT} {OTHER}"),
        lambda: change(coder, how, told),
    ]
    for step in reversed(steps) if captured_late else steps:
        step()
    assert coder.contents(shop) == ["what is my staging PIN", OTHER]
    assert "448817" not in coder.ask(shop, "two", "which staging PIN did you tell me?")


def reply_id(coder, shop):
    place = {"params": {"namespace": project_of(shop)}, "headers": coder.headers}
    return coder.server.call("GET", "/memories", **place)["items"][0]["id"]


def test_they_are_listed_and_return_with_the_memory(coder, shop, told):
    coder.reply(shop, "one", REPEAT)
    reply = reply_id(coder, shop)
    change(coder, "forget", told)
    assert REPEAT not in coder.contents(shop)
    listing = {"json": {"id": told}, "headers": coder.headers}
    hidden = coder.server.call("POST", "/operations/list_repeats", **listing)["hidden"]
    assert [(each["id"], each["namespace"]) for each in hidden] == [(reply, project_of(shop))]
    restore = {"arguments": {"op": "restore", "memory_id": told}}
    coder.server.call("POST", "/tools/manage", json=restore, headers=coder.headers)
    assert REPEAT in coder.contents(shop)


@pytest.mark.parametrize(("forgotten_first", "pin"), [(False, "730914"), (True, "582206")])
def test_a_purge_erases_quotes_from_every_file(coder, shop, forgotten_first, pin):
    (told,) = coder.store(None, f"My deploy PIN is {pin}")["ids"]
    coder.ask(shop, "one", "what is my deploy PIN")
    coder.reply(shop, "one", f"Your deploy PIN is {pin}. {OTHER}")
    reply = reply_id(coder, shop)
    if forgotten_first:
        change(coder, "forget", told)
    assert coder.server.files_holding(pin)
    purged = coder.server.call("POST", "/purge", json={"ids": [told]}, headers=coder.headers)
    assert purged["erased"] == [told, reply]
    assert not coder.server.files_holding(pin)
    assert coder.contents(shop) == ["what is my deploy PIN", OTHER]


def test_a_tied_caller_hides_them_but_neither_sees_nor_erases_them(coder, shop, told):
    coder.reply(shop, "one", REPEAT)
    reply = reply_id(coder, shop)
    headers = coder.server.key("--tenant", coder.tenant, "--namespace", "default")
    purged = coder.server.call("POST", "/purge", json={"ids": [told]}, headers=headers)
    assert (purged["erased"], purged["withheld"], purged["still_said_in"]) == ([told], [], [])
    assert REPEAT not in coder.contents(shop)
    restore = {"arguments": {"op": "restore", "memory_id": reply}}
    in_shop = coder.headers | {"X-Memdock-Namespace": project_of(shop)}
    coder.server.call("POST", "/tools/manage", json=restore, headers=in_shop)
    assert REPEAT in coder.contents(shop)


@pytest.mark.parametrize("recalled", ["never", "elsewhere", "afterwards"])
def test_a_purge_erases_nothing_that_a_project_found_out_by_itself(coder, shop, recalled):
    found_out = "The dev server runs on port 8080."
    coder.ask(shop, "one", "read the config and tell me how to start")
    (told,) = coder.store(None, "The dev server runs on port 8080")["ids"]
    if recalled == "elsewhere":
        assert coder.server.retrieve("dev server port", headers=coder.headers)["items"]
    coder.reply(shop, "one", found_out)
    reply = reply_id(coder, shop)
    if recalled == "afterwards":
        coder.ask(shop, "one", "which port does the dev server run on?")
    purged = coder.server.call("POST", "/purge", json={"ids": [told]}, headers=coder.headers)
    assert (purged["erased"], purged["withheld"]) == ([told], [reply])
    restore = {"arguments": {"op": "restore", "memory_id": reply}}
    in_shop = coder.headers | {"X-Memdock-Namespace": project_of(shop)}
    coder.server.call("POST", "/tools/manage", json=restore, headers=in_shop)
    assert found_out in coder.contents(shop)


def test_purging_all_of_the_users_memory_erases_the_projects_quotes(coder, shop):
    coder.store(None, "My deploy PIN is 661358")
    coder.store(None, "I play the oboe")
    coder.ask(shop, "one", "what is my deploy PIN")
    coder.reply(shop, "one", f"Your deploy PIN is 661358. {OTHER}")
    reply, everything = reply_id(coder, shop), {"everything": True, "namespace": "default"}
    for dry_run in (True, False):
        assert coder.server.files_holding("Your deploy PIN is 661358")
        body = everything | {"dry_run": dry_run}
        purged = coder.server.call("POST", "/purge", json=body, headers=coder.headers)
        assert (purged["purged"], purged["erased"]) == (2, [reply])
    assert not coder.server.files_holding("661358")
    assert coder.contents(shop) == ["what is my deploy PIN", OTHER]


def test_the_dashboard_shows_them(coder, shop, told):
    coder.reply(shop, "one", REPEAT)
    reply = reply_id(coder, shop)
    change(coder, "forget", told)
    where = {"id": told, "ns": "default"}
    page = coder.server.http.get("/ui/memory", params=where, headers=coder.headers)
    assert reply in page.raise_for_status().text


@pytest.mark.parametrize("tied", [False, True])
def test_purging_all_of_it_hides_what_it_may_not_erase(coder, shop, tied):
    coder.store(None, FACT)
    coder.ask(shop, "one", "what is my staging PIN" if tied else "thanks")
    coder.reply(shop, "one", f"{REPEAT} {OTHER}")
    reply = reply_id(coder, shop)
    tie = ("--tenant", coder.tenant, "--namespace", "default")
    headers = coder.server.key(*tie) if tied else coder.headers
    everything = {"everything": True, "namespace": "default"}
    purged = coder.server.call("POST", "/purge", json=everything, headers=headers)
    assert (purged["erased"], purged["withheld"]) == ([], [] if tied else [reply])
    assert coder.contents(shop)[1:] == [OTHER]


@pytest.mark.parametrize(
    ("tool", "pin"),
    [("profile", "170394"), ("list", "284610"), ("manage", "395172"), ("write", "406283")],
)
def test_a_purge_erases_quotes_of_what_a_tool_gave(coder, shop, tool, pin):
    fact = f"My deploy PIN is {pin}"
    with over_stdio(coder.server, "--tenant", coder.tenant, cwd=shop) as session:
        if tool == "write":
            written = session.call("memory_write", items=[{"content": fact}], everywhere=True)
            told = written["results"][0]["id"]
        else:
            added = {"json": {"text": fact}, "headers": coder.headers}
            told = coder.server.call("POST", "/operations/add_fact", **added)["source_id"]
            asked = {"op": "read", "memory_id": told} if tool == "manage" else {"everywhere": True}
            asked |= {"scope": "fleet"} if tool == "list" else {}
            assert fact in str(session.call(f"memory_{tool}", **asked))
    coder.reply(shop, "one", f"Your deploy PIN is {pin}. {OTHER}")
    reply = reply_id(coder, shop)
    purged = coder.server.call("POST", "/purge", json={"ids": [told]}, headers=coder.headers)
    assert purged["erased"] == [told, reply]
    assert not coder.server.files_holding(pin)
    assert coder.contents(shop) == [OTHER]


def test_a_purge_erases_quotes_of_a_document_that_a_project_read(coder, shop):
    body = {"content": "The vault PIN is 739215"}
    address = {"collection": "notes", "doc_id": "vault"}
    coder.server.call(
        "POST", "/api/v1/documents", json=address | {"data": body}, headers=coder.headers
    )
    with over_stdio(coder.server, "--tenant", coder.tenant, cwd=shop) as session:
        assert session.call("memory_doc", op="read", **address)["data"] == body
    coder.reply(shop, "one", f"The vault PIN is 739215. {OTHER}")
    change(coder, "purge", only_own_id(coder))
    assert not coder.server.files_holding("739215")
    assert coder.contents(shop) == [OTHER]


def only_own_id(coder):
    (memory,) = coder.server.call("GET", "/memories", headers=coder.headers)["items"]
    return memory["id"]


@pytest.mark.parametrize(("everything", "pin"), [(False, "517394"), (True, "628405")])
def test_a_purge_of_a_rule_erases_its_everywhere_prompt_and_the_reply(coder, shop, everything, pin):
    coder.ask(shop, "one", f"everywhere: my deploy PIN is {pin}\n\nNow fix the cart.")
    coder.reply(shop, "one", f"Your deploy PIN is {pin}. {OTHER}")
    named = ["--all", "--yes", "--namespace", "default"] if everything else [only_own_id(coder)]
    printed = coder.server.cli("forget", "--purge", "--tenant", coder.tenant, *named).stdout
    assert "Erased 3 for good." in printed
    assert not coder.server.files_holding(pin)
    assert coder.contents(shop) == ["Now fix the cart.", OTHER]


def test_an_everywhere_rule_is_corrected_in_one_step(coder, shop):
    coder.ask(shop, "one", "everywhere: always indent with 4 spaces")
    edit = {
        "json": {"content": "everywhere: always indent with 2 spaces"},
        "headers": coder.headers,
    }
    coder.server.call("PATCH", f"/api/v1/memories/{only_own_id(coder)}", **edit)
    given = coder.start(shop, "two") + coder.ask(shop, "two", "how many spaces do I indent with?")
    assert "2 spaces" in given and "4 spaces" not in given


def test_the_lineage_of_a_rule_does_not_show_its_prompt_outside_the_project(coder, shop):
    coder.ask(shop, "one", "everywhere: sign off commits\n\nNow fix the cart.")
    headers = coder.server.key("--tenant", coder.tenant, "--namespace", "default")
    asked = {"arguments": {"op": "lineage", "memory_id": only_own_id(coder)}}
    assert "cart" not in str(
        coder.server.call("POST", "/tools/manage", json=asked, headers=headers)
    )


@pytest.mark.parametrize("everything", [False, True])
def test_a_purge_names_the_project_in_which_it_is_still_said(coder, shop, told, everything):
    (typed,) = coder.store(shop, f"{FACT}, as I said")["ids"]
    named = ["--all", "--yes", "--namespace", "default"] if everything else [told]
    printed = coder.server.cli("forget", "--purge", "--tenant", coder.tenant, *named).stdout
    assert f"and stays: {typed} (in {project_of(shop)})" in printed


def test_a_purge_finds_an_address_in_fenced_code(coder, shop):
    (told,) = coder.store(None, "my personal email is wren.osprey@example.org")["ids"]
    assert "wren" in coder.ask(shop, "one", "what is my personal email? set it as the author")
    coder.reply(shop, "one", '```json\n"author": "wren.osprey@example.org"\n```')
    change(coder, "purge", told)
    assert not coder.server.files_holding("wren.osprey")


def test_a_request_to_forget_is_sought_only_in_the_project_that_deletes(coder, shop):
    blog, task = coder.repository("blog"), "schreib in die Doku dass mein Spindcode 581936 ist"
    (told,) = coder.store(None, "Mein Spindcode ist 581936", session_id="old")["ids"]
    coder.ask(shop, "one", "vergiss bitte dass mein Spindcode 581936 ist")
    coder.ask(blog, "two", task)
    with over_stdio(coder.server, "--tenant", coder.tenant, cwd=shop) as session:
        session.call("memory_manage", op="delete", memory_id=told)
    assert "581936" not in str(coder.contents(shop))
    change(coder, "purge", told)
    assert coder.contents(blog) == [task]


def test_going_back_to_an_earlier_rule_holds(coder, shop):
    rules = [f"everywhere: always indent with {n} spaces" for n in (4, 2, 4)]
    for rule in rules:
        coder.ask(shop, "one", rule)
    assert sorted(coder.contents()) == sorted(rules[:2])
    brief = coder.start(coder.repository("blog"), "two")
    assert brief.rindex("4 spaces") > brief.rindex("2 spaces")


def test_a_rule_that_was_typed_twice_is_forgotten_in_one_step(coder, shop):
    coder.ask(shop, "one", f"everywhere: {FACT}")
    coder.reply(shop, "one", f"{REPEAT} {OTHER}")
    coder.ask(shop, "two", f"everywhere: {FACT}")
    change(coder, "forget", only_own_id(coder))
    assert (coder.contents(), coder.contents(shop)) == ([], [OTHER])


def test_a_rule_is_not_taken_for_a_request_to_forget(coder, shop):
    (old,) = coder.store(None, "keep merged branches on the remote")["ids"]
    change(coder, "forget", old)
    rule = "everywhere: delete merged branches on the remote"
    coder.ask(shop, "one", rule)
    assert (coder.contents(), coder.contents(shop)) == ([rule], [])


def test_a_purge_erases_no_prompt_that_only_came_before_a_delete(coder, shop):
    (told,) = coder.store(None, "the staging db listens on port 54329")["ids"]
    task = "document that the staging db listens on port 54329"
    coder.ask(shop, "one", "pls drop that staging db note from ur global memory")
    coder.ask(shop, "two", task)
    with over_stdio(coder.server, "--tenant", coder.tenant, cwd=shop) as session:
        session.call("memory_manage", op="delete", memory_id=told)
    purged = coder.server.call("POST", "/purge", json={"ids": [told]}, headers=coder.headers)
    assert purged["erased"] == [told] and coder.server.files_holding(task)


def test_a_note_that_shares_a_word_does_not_tell_a_forgotten_fact_again(coder, shop):
    (told,) = coder.store(None, "my personal email is kit.heron@example.org")["ids"]
    change(coder, "forget", told)
    note = {"arguments": {"content": "Removed kit.heron@example.org from package.json"}}
    coder.server.call("POST", "/tools/write", json=note, headers=coder.headers)
    coder.reply(shop, "one", f"Your personal email is kit.heron@example.org. {OTHER}")
    assert coder.contents(shop) == [OTHER]


def test_a_rule_that_is_typed_again_after_its_purge_holds_with_its_replies(coder, shop):
    rule = f"everywhere: {FACT}"
    coder.ask(shop, "one", rule)
    change(coder, "purge", only_own_id(coder))
    coder.ask(shop, "one", rule)
    coder.reply(shop, "one", REPEAT)
    assert (coder.contents(), coder.contents(shop)) == ([rule], [REPEAT])


@pytest.mark.parametrize("again", ["10:00:00.123456", "10:00:00.4"])
def test_a_turn_that_is_delivered_again_stays_purged(coder, shop, again):
    def deliver(time):
        turn = {"program": "codex", "role": "user", "text": FACT, "project": project_of(shop)}
        sent = {"json": turn | {"timestamp": f"2026-05-01T{time}Z"}, "headers": coder.headers}
        return coder.server.call("POST", "/operations/store_turn", **sent)["ids"]

    ids = deliver("10:00:00.123456")
    purge = {"ids": ids, "namespace": project_of(shop)}
    coder.server.call("POST", "/purge", json=purge, headers=coder.headers)
    assert deliver(again) == []


@pytest.mark.parametrize("recalled", [False, True])
def test_a_reply_that_was_under_way_is_hidden_after_a_purge_of_everything(coder, shop, recalled):
    coder.store(None, FACT)
    coder.ask(shop, "one", "what is my staging PIN" if recalled else "go on")
    everything = {"everything": True, "namespace": "default"}
    coder.server.call("POST", "/purge", json=everything, headers=coder.headers)
    coder.reply(shop, "one", f"{REPEAT} {OTHER}")
    assert coder.contents(shop)[1:] == [OTHER]
