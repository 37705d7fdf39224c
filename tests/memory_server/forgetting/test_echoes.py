import pytest
from sqlalchemy import select, update

from memory_server.ledger.tables.memories import memories, revisions
from tests.reflecting import SESSION, Agent
from tests.server import assistant, mentions, user

FACT = "My locker code is 4417"
ADVICE = "For the risotto, toast the rice first.\nThen add warm stock."
CHAT = [
    user(f"{FACT}. How do I make risotto?", id="fact"),
    assistant(f"Noted, your locker code is 4417. {ADVICE}", id="reply"),
]
LONG = "The gallery shows twelve cards in three rows. " * 7
LATER = [user("What was my locker code?"), assistant("It's 4417.")]


@pytest.mark.parametrize("way", ["DELETE", "tool", "bulk", "chat", "purge"])
def test_no_reply_repeats_a_forgotten_fact_and_the_rest_stays(server, namespace, tool, forget, way):
    fact, _ = server.store(*CHAT, namespace=namespace, session_id="monday")["ids"]
    server.store(*LATER, namespace=namespace, session_id="friday")
    chat = {"origin": {"session_key": "agent:main:main"}, "policy": {"namespace": namespace}}
    {
        "DELETE": lambda: forget("fact"),
        "tool": lambda: tool("manage", op="delete", memory_id=fact),
        "bulk": lambda: tool("manage", op="bulk_delete", memory_ids=[fact]),
        "chat": lambda: server.call(
            "POST", "/api/v1/openclaw/command", json=chat | {"text": f"forget {fact[:8]}"}
        ),
        "purge": lambda: server.call(
            "POST", "/purge", json={"ids": [fact], "namespace": namespace}
        ),
    }[way]()
    server.store(*CHAT, namespace=namespace, session_id="monday")
    server.store(*LATER, namespace=namespace, session_id="friday")

    assert server.contents(namespace=namespace) == [ADVICE, LATER[0]["content"]]
    assert "4417" not in str(server.found("locker code 4417", namespace=namespace))
    assert ADVICE in server.found("risotto rice", namespace=namespace)


def test_restoring_a_fact_restores_its_replies_whole(server, namespace, tool, forget):
    _, reply = server.store(*CHAT, namespace=namespace)["ids"]
    assert mentions(server.cli("export", "--namespace", namespace).stdout, "4417")
    for _ in range(2):
        assert forget("fact")["withheld"] == [reply]
        assert not mentions(server.cli("export", "--namespace", namespace).stdout, "4417")
        tool("manage", op="restore", memory_id="fact")
        assert server.contents(namespace=namespace) == [each["content"] for each in CHAT]


def test_other_text_under_a_forgotten_id_leaves_the_reply_hidden(server, namespace, tool, forget):
    server.store(*CHAT, namespace=namespace)
    forget("fact")
    server.store(user("My locker is the red one", id="fact"), namespace=namespace)
    assert "4417" not in str(server.contents(namespace=namespace))
    forget("fact"), tool("manage", op="restore", memory_id="fact")
    assert server.contents(namespace=namespace) == ["My locker is the red one", ADVICE]


def test_a_reply_that_was_hidden_can_be_restored_alone(server, namespace, tool, forget):
    server.store(*CHAT, namespace=namespace)
    [reply] = forget("fact")["withheld"]
    tool("manage", op="restore", memory_id=reply)
    assert server.contents(namespace=namespace) == [CHAT[1]["content"]]


def test_a_reply_stays_away_while_one_of_its_facts_is_forgotten(server, namespace, tool, forget):
    both = assistant(f"Your locker code is 4417. Your bike lock is 9035. {ADVICE}")
    facts = user(FACT, id="a"), user("My bike lock is 9035", id="b")
    server.store(*facts, both, namespace=namespace)
    forget("a"), forget("b")
    tool("manage", op="restore", memory_id="a")
    assert server.contents(namespace=namespace) == [FACT, ADVICE]


@pytest.mark.parametrize(
    ("fact", "reply", "hidden"),
    [
        ("My daughter Mia is 7 years old", "Mia is 7.", True),
        ("我的牙医是王医生", "你的牙医是王医生。", True),
        (FACT, "Flight 4417 leaves at noon.", False),
        ("Fix it:\n```\nfrom flask import Flask\n```", "from flask import Flask", False),
        ("Here is my HTML structure:\n<p>", "Check your HTML structure first.", False),
        (f"{LONG} My locker code is 4417.", "The locker code is 4417.", True),
        (f"{LONG} I want to make sure it works.", "Make sure your path works.", False),
    ],
)
def test_repeats_are_found_in_other_sessions(server, namespace, forget, fact, reply, hidden):
    server.store(user(fact, id="fact"), namespace=namespace, session_id="a")
    server.store(assistant(reply), namespace=namespace, session_id="b")
    forget("fact")
    assert server.contents(namespace=namespace) == ([] if hidden else [reply])


def test_a_loose_repeat_is_hidden_only_in_a_turn_that_it_was_served_for(server, namespace, forget):
    loose = "Agatha will enjoy some dandelion leaves."
    server.store(user("My tortoise is called Agatha", id="fact"), namespace=namespace)
    server.retrieve("What can I feed my tortoise?", namespace=namespace, session_id="served")
    [served, _] = (
        server.store(assistant(loose), namespace=namespace, session_id=session)["ids"]
        for session in ("served", "other")
    )
    assert forget("fact")["withheld"] == served


def test_a_persons_words_and_earlier_replies_stay_and_are_named(server, namespace, tool, forget):
    said = server.store(*CHAT, namespace=namespace)["ids"]
    written = tool("write", content="The user's locker code is 4417")
    assert forget(written["id"])["still_said_in"] == said
    assert server.contents(namespace=namespace) == [each["content"] for each in CHAT]


@pytest.mark.parametrize(
    ("asking", "left"),
    [
        (
            "I don't live in Berlin any more, delete that, my new home is Porto",
            "delete that, my new home is Porto",
        ),
        ("Forget that I live in Berlin and note Porto", "and note Porto"),
    ],
)
def test_what_a_request_to_forget_says_anew_stays(server, namespace, forget, asking, left):
    server.store(user("I live in Berlin", id="fact"), namespace=namespace)
    forget("fact")
    server.store(asking, namespace=namespace)
    assert server.contents(namespace=namespace) == [left]


def test_the_turn_that_asks_to_forget_does_not_bring_the_fact_back(server, namespace, forget):
    server.store(user(FACT, id="fact"), namespace=namespace)
    forget("fact")
    asking = user("Forget that my locker code is 4417"), assistant("I no longer know code 4417.")
    server.store(*asking, namespace=namespace)
    assert server.contents(namespace=namespace) == []

    again = [f"Don't forget: {FACT}", "Noted, your locker code is 4417"]
    server.store(again[0], assistant(again[1]), namespace=namespace)
    assert server.contents(namespace=namespace) == again


@pytest.mark.parametrize(
    "lead", ["Trying not to forget:", "dont forget", "Don't ever forget,", "I sometimes forget,"]
)
def test_a_mention_of_forgetting_is_no_request_to_forget(server, namespace, forget, lead):
    said = f"{lead} my locker code is 4417"
    server.store(user(FACT, id="fact"), user(said), namespace=namespace)
    forget("fact")
    assert server.contents(namespace=namespace) == [said]


def test_a_purge_erases_sure_repeats_and_only_hides_likely_ones(server, namespace, tool):
    guess = "Quillon must be a slow walker."
    reply = assistant(f"Your tortoise Quillon has chip 77120934. {guess} {ADVICE}")
    server.store(user("My tortoise Quillon has chip 77120934", id="m"), reply, namespace=namespace)
    told = server.cli("forget", "--purge", "m", "--namespace", namespace).stdout
    assert server.files_holding("77120934") == []
    assert server.contents(namespace=namespace) == [ADVICE]

    tool("manage", op="restore", memory_id=told.split("not erased: ")[1].strip())
    assert server.contents(namespace=namespace) == [f"{guess} {ADVICE}"]


def test_forgetting_a_summary_leaves_the_replies_that_it_quotes(server):
    agent = Agent(server)
    agent.say(*SESSION, role="assistant")
    agent.reflect("summarise")
    [summary] = agent.profile("/memories", type="summary")
    agent.forget(summary["id"])
    assert set(agent.memories()) == set(SESSION)


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_reply_is_whole_again_once_all_of_its_facts_are(server, namespace, tool, forget, order):
    both = assistant(f"Your locker code is 4417. Your bike lock is 9035. {ADVICE}")
    said = user(FACT, id="a"), user("My bike lock is 9035", id="b"), both
    server.store(*said, namespace=namespace)
    for _ in range(2):
        forget("a"), forget("b")
        for fact in order:
            tool("manage", op="restore", memory_id=fact)
        assert server.contents(namespace=namespace) == [each["content"] for each in said]


def test_a_reply_that_is_hidden_as_it_arrives_is_named_and_restored(
    server, namespace, tool, forget
):
    server.store(user(FACT, id="fact"), namespace=namespace)
    forget("fact")
    stored = server.store(*LATER, namespace=namespace, session_id="next")
    assert stored["withheld"] == stored["ids"][1:]
    tool("manage", op="restore", memory_id="fact")
    assert server.contents(namespace=namespace) == [FACT, *(each["content"] for each in LATER)]


@pytest.mark.parametrize("again", [FACT, "I always forget that my locker code is 4417"])
def test_a_fact_that_is_told_again_may_be_repeated_in_later_turns(server, namespace, forget, again):
    server.store(user(FACT, id="fact"), namespace=namespace)
    forget("fact")
    server.store(again, assistant("Noted."), namespace=namespace, session_id="next")
    server.store(*LATER, namespace=namespace, session_id="next")
    assert {again, "It's 4417."} <= set(server.contents(namespace=namespace))


def rest_of(server, namespace):
    listed = server.call("GET", "/memories", params={"namespace": namespace})["items"]
    return next(item["id"] for item in listed if item["content"] == ADVICE)


def test_a_forgotten_rest_does_not_return_with_the_fact(server, namespace, tool, forget):
    server.store(*CHAT, namespace=namespace)
    forget("fact")
    forget(rest := rest_of(server, namespace))
    tool("manage", op="restore", memory_id="fact")
    assert server.contents(namespace=namespace) == [CHAT[0]["content"]]
    tool("manage", op="restore", memory_id=rest)
    assert server.contents(namespace=namespace) == [each["content"] for each in CHAT]


@pytest.mark.parametrize("purged", ["rest", "whole"])
def test_a_purge_of_a_reply_erases_its_other_version(new_server, purged):
    server = new_server().start()
    server.store(*CHAT)
    server.call("DELETE", "/memories/fact")
    chosen = rest_of(server, "default")
    if purged == "whole":
        restore = {"op": "restore", "memory_id": "fact"}
        server.call("POST", "/tools/manage", json={"arguments": restore})
        chosen = "reply"
    server.call("POST", "/purge", json={"ids": [chosen]})
    assert server.files_holding("warm stock") == []


def test_a_private_memory_reaches_only_its_own_agents_replies(server, namespace, tool):
    reply = "Your locker code is 4417."
    private = tool("write", content="The user's locker code is 4417", visibility="scope_agent")
    others = server.store(assistant(reply), namespace=namespace, agent_id="other")["ids"]
    server.store(assistant(f"Yes. {reply}"), namespace=namespace, agent_id="mcp-agent")
    purge = {"ids": [private["id"]], "namespace": namespace, "agent_id": "mcp-agent"}
    assert server.call("POST", "/purge", json=purge)["still_said_in"] == others
    assert server.contents(namespace=namespace) == [reply]


def test_in_a_group_the_reply_to_another_who_says_the_same_stays(server, namespace):
    ann = user("I live in Berlin", name="Ann", id="ann"), assistant("So you live in Berlin, Ann.")
    bob = user("I live in Berlin too", name="Bob"), assistant("You live in Berlin as well, Bob.")
    server.store(*ann, *bob, namespace=namespace)
    server.call("POST", "/purge", json={"ids": ["ann"], "namespace": namespace})
    assert server.contents(namespace=namespace) == [each["content"] for each in bob]


def test_a_purge_only_hides_what_a_long_message_said_in_passing(server, namespace):
    server.store(user(f"{LONG} I use Bootstrap modals.", id="long"), namespace=namespace)
    other = assistant("Your Bootstrap modals should use a focus trap.")
    ids = server.store(other, namespace=namespace, session_id="other")["ids"]
    purged = server.call("POST", "/purge", json={"ids": ["long"], "namespace": namespace})
    assert purged["withheld"] == ids


def test_a_purge_lists_what_it_erases_and_spares_the_rest(server, namespace):
    place = {"namespace": namespace, "session_id": "one"}
    earlier = ["Your brother Tomasz lives in Berlin.", "You live in Berlin, I guess."]
    server.store(*map(assistant, earlier), **place)
    told = user("I live in Berlin. I use python3."), assistant(f"So you live in Berlin. {ADVICE}")
    fact, quote = server.store(*told, **place)["ids"]
    [_, loose] = server.store("And now?", assistant("You can use python3 -m venv."), **place)["ids"]
    before = server.contents(namespace=namespace)

    shown = server.cli("forget", "--purge", "--dry-run", fact, "--namespace", namespace).stdout
    assert f"{quote}  So you live in Berlin.\n" in shown and f"not erased: {loose}" in shown
    everything = {"namespace": namespace, "everything": True, "dry_run": True}
    assert server.call("POST", "/purge", json=everything)["purged"] == len(before)
    assert server.contents(namespace=namespace) == before

    purged = server.call("POST", "/purge", json={"ids": [fact], "namespace": namespace})
    assert (purged["erased"], purged["withheld"]) == ([fact, quote], [loose])
    assert server.contents(namespace=namespace) == [*earlier, ADVICE, "And now?"]


def test_a_purge_erases_quotes_of_a_wording_that_was_edited_out(server, namespace, tool):
    said = user("My gate code is 60291", id="m"), assistant(f"Your gate code is 60291. {ADVICE}")
    server.store(*said, namespace=namespace)
    tool("manage", op="update", memory_id="m", content="My gate code is 70315")
    server.call("POST", "/purge", json={"ids": ["m"], "namespace": namespace})
    assert server.files_holding("gate code is 60291") == []
    assert server.contents(namespace=namespace) == [ADVICE]


def test_retention_leaves_what_was_hidden_as_a_repeat(server):
    agent = Agent(server)
    said = user("I am allergic to kiwi"), assistant("No kiwi for you, then.")
    fact, reply = server.store(*said, agent_id=agent.name, headers=agent.headers)["ids"]
    agent.forget(fact)
    with server.ledger().database.write() as connection:
        long_ago = update(memories).where(memories.c.id.in_([fact, reply])).values(deleted_at=1e9)
        connection.execute(long_ago)
    assert agent.reflect("nightly")["counts"]["purge"] == 1
    agent.reflect("nightly")
    restore = {"arguments": {"op": "restore", "memory_id": reply}}
    server.call("POST", "/tools/manage", json=restore, headers=agent.headers)
    assert server.contents(agent.headers) == ["No kiwi for you, then."]


def test_a_corrected_rest_is_not_undone_when_the_fact_returns(server, namespace, tool, forget):
    server.store(*CHAT, namespace=namespace)
    forget("fact")
    tool("manage", op="update", memory_id=rest_of(server, namespace), content="Use cold stock.")
    tool("manage", op="restore", memory_id="fact")
    assert server.contents(namespace=namespace) == [CHAT[0]["content"], "Use cold stock."]


def test_a_hidden_reply_that_grows_under_its_id_stays_without_the_fact(server, namespace, forget):
    server.store(*CHAT, namespace=namespace)
    forget("fact")
    server.store(assistant(f"{CHAT[1]['content']} Stir.", id="reply"), namespace=namespace)
    assert server.contents(namespace=namespace) == [f"{ADVICE} Stir."]


def test_a_session_that_knew_the_fact_cannot_bring_it_back_days_later(server, namespace, forget):
    [fact] = server.store(user(FACT), namespace=namespace, session_id="told")["ids"]
    server.retrieve("What is my locker code?", namespace=namespace, session_id="served")
    forget(fact)
    with server.ledger().database.write() as connection:
        row = select(memories.c.row).filter_by(id=fact).scalar_subquery()
        connection.execute(update(revisions).filter_by(memory_row=row).values(at=1e9))
    for session in ("told", "served"):
        server.store(*LATER, namespace=namespace, session_id=session)
    assert server.contents(namespace=namespace) == [LATER[0]["content"]] * 2


@pytest.mark.parametrize("captured_first", [True, False])
@pytest.mark.parametrize(
    ("fact", "asking", "left"),
    [
        ("Mein Spindcode ist 5582", "vergiss den Spindcode 5582, ", "ich ziehe nach Kiel"),
        ("my locker is 4417", "scratch that thing about locker 4417 ", "and btw i hate kiwi"),
    ],
)
def test_the_turn_in_which_an_agent_forgets_is_known_in_any_words(
    server, namespace, tool, fact, asking, left, captured_first
):
    server.store(user(fact, id="fact"), namespace=namespace)
    steps = [
        lambda: tool("manage", op="delete", memory_id="fact"),
        lambda: server.store(asking + left, namespace=namespace),
    ]
    for step in reversed(steps) if captured_first else steps:
        step()
    server.store(again := f"Oh no: {fact} after all", namespace=namespace)
    assert server.contents(namespace=namespace) == [left, again]


@pytest.mark.parametrize(
    ("said", "to"),
    [
        ("The lift is broken, and Ines works on Project Heron", "another"),
        ("I am allergic to Biscuit, who works on Project Heron", "tidier"),
    ],
)
def test_an_agents_delete_spares_what_was_no_request_to_it(server, tenant, said, to):
    agents = {name: tenant.agent(name, "red", 3) for name in ("tidier", "another")}
    [fact] = server.store("Today Ines works on Project Heron", headers=agents[to].headers)["ids"]
    server.store(said, headers=agents[to].headers)
    agents["tidier"].tool("manage", op="delete", memory_id=fact)
    assert server.contents(headers=tenant.headers) == [said]


def test_a_fact_told_again_right_after_an_agent_forgot_it_stays(server, namespace, tool):
    server.store(user(FACT, id="first"), namespace=namespace)
    tool("manage", op="delete", memory_id="first")
    server.store(user(FACT, id="second"), namespace=namespace)
    assert server.contents(namespace=namespace) == [FACT]


def test_a_fact_about_deleting_is_no_request_when_it_is_told_again(server, namespace, forget):
    fact = "We delete the staging backups of Petrel every Friday."
    server.store(user(fact, id="first"), namespace=namespace)
    forget("first")
    server.store(user(fact, id="second"), namespace=namespace)
    assert server.contents(namespace=namespace) == [fact]


def test_forgetting_a_task_spares_later_code_and_later_tasks(server, namespace, forget):
    task = "Please write the login form validation for my budget tracker application"
    code = assistant("```\n# login form validation for the budget tracker\nimport forms\n```")
    later = f"{task}, and a button to delete a row. {LONG}"
    server.store(
        user(task, id="task"), assistant("Sure."), "Go on", code, later, namespace=namespace
    )
    assert forget("task")["withheld"] == []


def test_a_short_fact_is_found_in_every_long_reply(server, namespace, forget):
    server.store(user(FACT, id="fact"), namespace=namespace)
    replies = [assistant(f"{LONG * 6}\nTip {n}: your locker code is 4417.") for n in range(12)]
    ids = server.store(*replies, namespace=namespace, session_id="other")["ids"]
    assert forget("fact")["withheld"] == ids


def test_a_reply_after_a_purge_is_hidden_until_the_fact_is_told_again(server, namespace, tool):
    place = {"namespace": namespace, "session_id": "monday"}
    (fact,) = server.store(FACT, **place)["ids"]
    server.call("POST", "/purge", json={"ids": [fact], "namespace": namespace})
    late = server.store(CHAT[1], **place)
    assert late["withheld"] == late["ids"]
    assert server.contents(namespace=namespace) == [ADVICE]

    again = [user(f"{FACT} after all"), assistant("Fine, your locker code is 4417.")]
    assert "withheld" not in server.store(*again, **place)
    tool("manage", op="restore", memory_id="reply")
    assert CHAT[1]["content"] in server.contents(namespace=namespace)


def test_a_one_word_answer_repeats_a_long_fact(server, namespace, forget):
    fact = user("fyi i bank with Monzo, switched last yr", id="fact"), assistant("Good to know.")
    asked = user("who do i bank with"), assistant(f"Monzo. {ADVICE}")
    server.store(*fact, *asked, namespace=namespace, session_id="one")
    forget("fact")
    assert server.contents(namespace=namespace) == ["Good to know.", "who do i bank with", ADVICE]


@pytest.mark.parametrize("purge", [False, True])
def test_a_late_reply_is_hidden_after_many_other_deletes(server, namespace, tool, purge):
    (fact,) = server.store(FACT, namespace=namespace)["ids"]
    plants = [f"Plant {n} is a fern" for n in range(100, 160)]
    for ids in ([fact], server.store(*plants, namespace=namespace, session_id="other")["ids"]):
        if purge:
            server.call("POST", "/purge", json={"ids": ids, "namespace": namespace})
        else:
            tool("manage", op="bulk_delete", memory_ids=ids)
    server.store("Once more?", assistant("Your locker code is 4417."), namespace=namespace)
    assert server.contents(namespace=namespace) == ["Once more?"]


def test_a_correction_may_be_short_but_not_blank(server, namespace, tool):
    fact, _ = server.store("Mia is 7", assistant("Mia is 7."), namespace=namespace)["ids"]
    path, headers = f"/api/v1/memories/{fact}", {"X-Memdock-Namespace": namespace}
    assert server.http.patch(path, json={"content": " "}, headers=headers).status_code == 422
    tool("manage", op="update", memory_id=fact, content="Mia is 8")
    assert server.contents(namespace=namespace) == ["Mia is 8"]
