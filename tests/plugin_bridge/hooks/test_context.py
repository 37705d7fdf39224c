from memory_server.api import project_of
from tests.mcp_client import over_stdio
from tests.server import assistant

PNPM = "In this repo always use pnpm, never npm."
PYTEST = "Always run the tests with pytest -x in this repo."
ALLERGY = "I am severely allergic to peanuts."
DAUGHTER = "My daughter Mia just started school."


def test_the_brief_has_rules_decisions_open_work_and_the_last_turns(coder, shop):
    decision = "We decided to store prices as integer cents."
    todo = "I still need to fix the refund webhook tomorrow."
    coder.store(shop, PNPM, assistant("Noted."), decision, todo, session_id="one")
    coder.store(shop, "add a cart page", assistant("The cart page is in."), session_id="two")
    brief = coder.start(shop / "src", "three")
    rules, _, rest = brief.partition("Open when it was said:")
    unfinished, _, last = rest.partition("How the last session ended:")
    assert PNPM in rules and decision in rules and todo in unfinished
    assert "add a cart page" in last and "The cart page is in." in last and "Noted" not in brief

    assert "Rules and decisions" not in coder.ask(shop, "three", "rename the cart page")
    assert "rename the cart page" not in coder.ask(shop, "three", "is the cart page renamed?")
    assert PNPM in coder.start(shop, "three", "compact")


def test_a_project_gets_the_users_own_memory_and_never_another_projects(coder, shop):
    blog = coder.repository("blog")
    coder.ask(shop, "one", PNPM)
    coder.ask(shop, "one", "Everywhere: write commit messages in the imperative")
    coder.ask(blog, "two", PYTEST)
    coder.store(None, "The office printer is called gutenberg.")
    coder.store(None, "In this repo always use yarn.", trigger="claude-code")
    brief = coder.start(blog, "three")
    assert PYTEST in brief and "imperative" in brief.partition("In every project:")[2]
    assert "yarn" not in brief
    asked = [
        "run the tests",
        "do I use pnpm or npm?",
        "where were we?",
        "what's the printer called?",
    ]
    *contexts, printer = [coder.ask(blog, "three", prompt) for prompt in asked]
    assert "gutenberg" in printer and "gutenberg" not in contexts[2]
    assert PNPM not in "".join([brief, *contexts, printer, coder.start(coder.home, "four")])


def test_health_and_family_come_only_with_a_prompt_that_bears_on_them(coder, shop):
    coder.store(None, ALLERGY, DAUGHTER, "I take sertraline every morning.")
    coder.store(shop, PNPM, "My son has asthma, so I work from home.", session_id="zero")
    coder.store(shop, "add a cart page", assistant("It is in."), session_id="one")
    tasks = ["run the tests", "fix the health check", "kill the child process", "where were we?"]
    shown = coder.start(shop, "two") + coder.start(coder.home, "three")
    shown += "".join(coder.ask(shop, "two", task) for task in tasks[:3])
    assert PNPM in shown and "asthma" not in shown
    shown += coder.ask(shop, "two", tasks[3])
    assert not any(word in shown for word in ("peanuts", "Mia", "sertraline"))
    assert ALLERGY in coder.ask(shop, "two", "can I eat peanut butter while this builds?")


def test_a_long_history_stays_within_the_hosts_limit(coder, shop):
    rules = [f"Always name the tables of module {n} «{'é' * 40}» with t{n}_." for n in range(70)]
    coder.store(shop, *rules, assistant("表 " * 9000), session_id="one")
    context = coder.ask(shop, "two", "what did I say about the prefix of 表 tables?")
    assert 4000 < len(context.encode()) <= 9001 and context.endswith("</memory_context>")


def test_a_forgotten_rule_leaves_the_brief_and_a_new_remote_loses_none(coder, shop):
    first, _ = coder.store(shop, PNPM, PYTEST, session_id="one")["ids"]
    (shop / ".git/config").write_text('[remote "origin"]\n\turl = git@example.com:acme/shop\n')
    brief = coder.start(shop, "two")
    assert "Project: example.com/acme/shop" in brief and PNPM in brief
    with over_stdio(coder.server, "--tenant", coder.tenant, "--project", str(shop)) as session:
        session.call("memory_manage", op="delete", memory_id=first)
    brief = coder.start(shop, "three")
    assert PYTEST in brief and PNPM not in brief


def test_the_tools_write_to_the_project_unless_told_everywhere(coder, shop):
    def tools(folder, *options):
        return over_stdio(coder.server, "--tenant", coder.tenant, *options, cwd=folder)

    tabs = "The user prefers tabs over spaces for indentation in code."
    with tools(shop) as session:
        assert "everywhere" in session.tools()["memory_write"].input_schema["properties"]
        session.call("memory_write", content=PNPM)
        session.call("memory_write", content=tabs, everywhere=True)
        assert set(session.recalled("pnpm and tabs")) == {PNPM, tabs}
    assert (coder.contents(shop), coder.contents()) == ([PNPM], [tabs])
    blog = coder.repository("blog")
    with tools(blog) as session:
        assert session.recalled("pnpm and tabs") == [tabs]
    assert tabs in coder.start(blog, "one")
    with tools(blog, "--namespace", "apart") as session:
        assert session.recalled("pnpm and tabs", everywhere=True) == []


def test_a_key_that_is_tied_to_a_namespace_enters_no_project(coder, shop):
    coder.store(shop, PNPM)
    key = coder.server.key("--tenant", coder.tenant, "--namespace", "apart")
    asked = {"project": f"project:{shop}"}
    assert (
        PNPM in coder.server.call("GET", "/brief", params=asked, headers=coder.headers)["context"]
    )
    assert coder.server.call("GET", "/brief", params=asked, headers=key)["context"] == ""


def tools_in(coder, folder):
    options = ["--tenant", coder.tenant, "--project", str(folder)]
    return over_stdio(coder.server, *options, HOME=str(coder.home))


def test_a_list_below_everywhere_holds_everywhere(coder, shop):
    rules = "everywhere:\n- use British spelling\n- sign off commits"
    coder.ask(shop, "one", f"{rules}\n\nNow fix the cart.")
    assert coder.contents() == [rules]


def test_no_tool_carries_a_projects_words_out_of_it_unasked(coder, shop):
    rule = {"op": "set", "doc_id": "r", "title": "R", "scope": "tenant", "weight": "high"}
    skill = {"collection": "skills", "doc_id": "review", "data": {"summary": "How to review"}}
    with tools_in(coder, shop) as session:
        refusal = session.refusal("memory_keystones_set", content=PNPM, **rule)
        assert "everywhere" in refusal["message"]
        session.call("memory_keystones_set", content="Push no secret.", everywhere=True, **rule)
        session.call("memory_doc", op="write", everywhere=True, **skill)
        failed = {"outcome": "The ocelot deploy failed.", "outcome_type": "failure"}
        assert session.call("memory_evolve", skill_ids=["review"], **failed)["skills"][0]["uses"]
        assert "ocelot" in session.call("memory_recall", query="ocelot deploy")
    with tools_in(coder, coder.repository("blog")) as session:
        assert "Push no secret." in session.instructions and PNPM not in session.instructions
        assert "ocelot" not in session.call("memory_recall", query="ocelot deploy")


def test_a_bulk_delete_finds_ids_in_the_project_and_the_users_own_memory(coder, shop):
    with tools_in(coder, shop) as session:
        ids = [
            session.call("memory_write", content=text, everywhere=text == PYTEST)["id"]
            for text in (PNPM, PYTEST)
        ]
        assert session.call("memory_manage", op="bulk_delete", memory_ids=ids)["deleted"] == 2
    assert coder.contents() == coder.contents(shop) == []


def test_the_tools_give_health_and_family_only_to_a_search_for_them(coder, shop):
    coder.store(None, ALLERGY, DAUGHTER, "I take sertraline every morning.", "Answer briefly.")
    coder.store(shop, PNPM)
    for folder in (shop, coder.home):
        with tools_in(coder, folder) as session:
            shown = session.instructions
            for query in ("ocelot pnpm", "kill the child process", "fix the health check"):
                shown += session.call("memory_recall", query=query)
            assert not any(word in shown for word in ("peanuts", "Mia", "sertraline"))
            for query in ("peanuts", "what is the user allergic to?", "allergies"):
                assert ALLERGY in session.recalled(query)
    with over_stdio(coder.server, "--tenant", coder.tenant) as session:
        assert ALLERGY in session.instructions


def test_a_written_note_is_never_taken_for_what_the_session_still_sees(coder, shop):
    with tools_in(coder, shop) as session:
        session.call("memory_write", content=PNPM)
    asked = {"project": project_of(shop), "prompt": "pnpm or npm?", "shown_since": "2020-01-01"}
    given = coder.server.call(
        "POST", "/operations/prompt_context", json=asked, headers=coder.headers
    )
    assert PNPM in given["context"]
