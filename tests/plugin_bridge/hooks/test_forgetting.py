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


@pytest.mark.parametrize(
    ("how", "captured_late"), [*((how, False) for how in CHANGES), ("forget", True), ("edit", True)]
)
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
    assert coder.server.files_holding(f"Your deploy PIN is {pin}")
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


def test_a_purge_erases_the_reply_to_an_everywhere_prompt_and_says_where_the_prompt_is(coder, shop):
    coder.ask(shop, "one", "everywhere: my deploy PIN is 517394")
    prompt = reply_id(coder, shop)
    coder.reply(shop, "one", f"Your deploy PIN is 517394. {OTHER}")
    reply = reply_id(coder, shop)
    (told,) = coder.server.call("GET", "/memories", headers=coder.headers)["items"]
    purge = ("forget", "--purge", "--tenant", coder.tenant)
    printed = coder.server.cli(*purge, told["id"]).stdout
    assert f"Erased 2 for good.\n  {told['id']}\n  {reply}\n" in printed
    assert f"and stays: {prompt} (in {project_of(shop)})" in printed
    coder.server.cli(*purge, prompt, "--namespace", project_of(shop))
    assert not coder.server.files_holding("517394")
    assert coder.contents(shop) == [OTHER]
