import pytest

from tests.reflecting import SESSION, Agent
from tests.server import assistant, user

FACT = "My locker code is 4417"
ADVICE = "For the risotto, toast the rice first.\nThen add warm stock."
CHAT = [
    user(f"{FACT}. How do I make risotto?", id="fact"),
    assistant(f"Noted, your locker code is 4417. {ADVICE}", id="reply"),
]
LONG = "The gallery shows twelve cards in three rows. " * 7
LATER = [user("What was my locker code?"), assistant("It's 4417.")]


@pytest.fixture
def tool(server, namespace):
    def call(name, **arguments):
        headers = {"X-Memdock-Namespace": namespace}
        return server.call("POST", f"/tools/{name}", json={"arguments": arguments}, headers=headers)

    return call


@pytest.fixture
def forget(server, namespace):
    return lambda id: server.call("DELETE", f"/memories/{id}", params={"namespace": namespace})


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
    for _ in range(2):
        assert forget("fact")["withheld"] == [reply]
        assert "4417" not in server.cli("export", "--namespace", namespace).stdout
        tool("manage", op="restore", memory_id="fact")
        assert server.contents(namespace=namespace) == [each["content"] for each in CHAT]
    server.store(user("My locker is the red one", id="fact"), namespace=namespace)
    assert CHAT[1]["content"] in server.contents(namespace=namespace)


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
    ("fact", "reply", "elsewhere", "hidden"),
    [
        (FACT, "Got it, 4417.", False, True),
        ("I am allergic to kiwi", "No kiwi for you, then.", False, True),
        ("My tortoise is Agatha", "Agatha is a lovely name!", False, True),
        ("我的储物柜密码改成4417了", "好的，已记下4417。", False, True),
        ("I work at Orbit Labs", "You work at Orbit Labs, as you told me.", True, True),
        ("My dentist is Dr. Okafor, on Elm Street", "Your dentist is Dr. Okafor.", True, True),
        ("My dentist is Dr. Okafor, on Elm Street", "Your dentist is Dr. Li.", True, False),
        (FACT, "Lockers are on the second floor of the gym.", False, False),
        ("What is the capital of France?", "The capital of France is Paris.", False, False),
        (FACT, "Your locker code is 9902.", True, False),
        (FACT, "Flight 4417 leaves at noon.", True, False),
        ("I work at Google", "Google Docs work offline.", True, False),
        ("Sounds good", "That sounds good to me.", True, False),
        ("I think that works", "I think this works.", True, False),
        ("I use port 5000", "Start it with --port 5000.", True, False),
        ("Fix it:\n```\nfrom flask import Flask\n```", "from flask import Flask", True, False),
        ("Here is my HTML structure:\n<p>", "Check your HTML structure first.", True, False),
        (f"{LONG} I get error 404 for images.", "Mock a 404 error for images.", True, False),
        (f"{LONG} My locker code is 4417.", "The locker code is 4417.", True, True),
        (f"{LONG} I want to make sure it works.", "Make sure your path works.", True, False),
        ("I meet Bob on Friday", "You meet Bob on Monday.", True, False),
    ],
)
def test_what_counts_as_a_repeat(server, namespace, forget, fact, reply, elsewhere, hidden):
    server.store(user(fact, id="fact"), namespace=namespace, session_id="a")
    server.store(assistant(reply), namespace=namespace, session_id="b" if elsewhere else "a")
    forget("fact")
    assert server.contents(namespace=namespace) == ([] if hidden else [reply])


def test_a_persons_other_words_stay_and_are_named(server, namespace, tool, forget):
    said, _ = server.store(*CHAT, namespace=namespace)["ids"]
    written = tool("write", content="The user's locker code is 4417")
    assert forget(written["id"])["still_said_in"] == [said]
    assert server.contents(namespace=namespace) == [CHAT[0]["content"], ADVICE]


def test_the_turn_that_asks_to_forget_does_not_bring_the_fact_back(server, namespace, forget):
    server.store(user(FACT, id="fact"), namespace=namespace)
    forget("fact")
    asking = user("Forget that my locker code is 4417"), assistant("I no longer know code 4417.")
    server.store(*asking, namespace=namespace)
    assert server.contents(namespace=namespace) == []

    again = [f"Don't forget: {FACT}", "Noted, your locker code is 4417"]
    server.store(again[0], assistant(again[1]), namespace=namespace)
    assert server.contents(namespace=namespace) == again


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
    others = server.store(assistant(reply), namespace=namespace, agent_id="other")["ids"]
    server.store(assistant(f"Yes. {reply}"), namespace=namespace, agent_id="mcp-agent")
    private = tool("write", content="The user's locker code is 4417", visibility="scope_agent")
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
