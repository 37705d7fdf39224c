"""Reading and changing the lines of the profile and the facts."""

import gc
import json
import shutil

import pytest

from memory_server.api import Memdock
from memory_server.recall.profile import Profile
from tests.reflecting import Agent
from tests.server import assistant, eventually, user

ALLERGY, HOME = "I am severely allergic to peanuts.", "I live in Leeds."
HOBBY = "I collect old railway maps."


class Person(Agent):
    def lines(self, **params):
        return {line["text"]: line for line in self.call("GET", "/profile", **params)["lines"]}

    def facts(self, **params):
        return {line["text"]: line for line in self.call("GET", "/facts", **params)["facts"]}

    def tell(self, text, age=0, **message):
        ids = self.say(text, age=age) if not message else self._store(text, message)
        eventually(lambda: not self.call("GET", "/facts")["backlog"])
        return ids[0]

    def _store(self, text, message):
        return self.server.store(user(text, **message), headers=self.headers, wait=True)["ids"]

    def context(self, prompt):
        return self.retrieve(prompt)["memory_context"]


@pytest.fixture
def me(server):
    return Person(server)


def test_the_profile_gives_its_text_and_each_line_with_its_source(me):
    assert me.call("GET", "/profile") == {"text": "", "lines": [], "max_chars": 1000}
    source = me.tell(ALLERGY)
    me.tell("From now on, always answer in German.")
    profile = me.call("GET", "/profile")
    assert profile["text"] == me.retrieve("hello")["profile"]
    allergy, rule = profile["lines"]
    shown = [allergy[name] for name in ("text", "source_id", "topic", "kind", "pinned")]
    assert shown == [ALLERGY, source, "allergy", "fact", False]
    assert rule["kind"] == "instruction"


def test_pinned_lines_do_not_push_out_an_allergy(me):
    me.tell(ALLERGY)
    for number in range(20):
        me.call("POST", "/facts", {"text": f"Shelf {number} of the garage holds boxes of maps."})
    lines = me.lines()
    assert ALLERGY in lines and 5 < len(lines) < 21


def test_a_drop_reaches_the_copies_and_is_taken_back_for_them(me):
    me.tell(ALLERGY, age=30)
    me.tell(ALLERGY)
    line = me.lines()[ALLERGY]
    me.call("DELETE", f"/facts/{line['id']}")
    assert "peanuts" not in me.context("order me a thai takeaway")
    me.call("POST", f"/facts/{line['id']}/unpin")
    assert not any(each["dropped"] for each in me.call("GET", "/facts")["facts"])


def test_an_edit_of_many_copies_hides_the_reply_to_each_and_is_taken_back(me):
    said = [user(HOME), assistant("You live in Leeds. Anything else?")]
    for day in range(1, 29):
        dated = [each | {"timestamp": f"2026-03-{day:02}T10:00:00Z"} for each in said]
        me.server.store(*dated, session_id=str(day), headers=me.headers, wait=True)

    def saying(place):
        return sum(place in m["content"] for m in me.call("GET", "/memories", limit=200)["items"])

    line = me.call("PUT", f"/facts/{me.lines()[HOME]['id']}", {"text": "I live in York."})
    assert (saying("Leeds"), saying("York")) == (0, 28)
    me.call("PUT", f"/facts/{line['id']}", {"text": HOME})
    assert (saying("Leeds"), saying("York")) == (56, 0)


def test_a_line_names_what_it_may_have_changed(me):
    me.tell("I live in Tartu.", age=90)
    me.tell("I moved to Porto.")
    replaced = me.facts()["I moved to Porto."]["replaces"]
    assert [each["id"] for each in replaced] == [me.facts()["I live in Tartu."]["id"]]


def test_facts_come_by_topic_in_pages_with_a_true_count(me):
    for text in (ALLERGY, HOME, HOBBY, "I am allergic to penicillin.", "what is the time in Lima"):
        me.tell(text)
    me.manage("transition", me.tell("I drive a red Fiat."), status="outdated")
    pages = [me.call("GET", "/facts", limit=3, offset=offset) for offset in (0, 3, 6)]
    assert [(page["total"], len(page["facts"])) for page in pages] == [(4, 3), (4, 1), (4, 0)]
    topics = [fact["topic"] for page in pages for fact in page["facts"]]
    assert topics == [name for name, count in pages[0]["topics"].items() for _ in range(count)]
    assert list(me.facts(topic="allergy")) == ["I am allergic to penicillin.", ALLERGY]


def test_an_edit_corrects_every_copy_and_nothing_around_it(me):
    first = me.write(f"{HOME} {ALLERGY}")
    me.tell(HOME, age=2)
    longer = me.tell(f"My brother thinks that {HOME}", age=1)
    old = me.facts()[HOME]
    new = me.call("PUT", f"/facts/{old['id']}", {"text": "I live in Porto."})
    assert (new["id"], new["pinned"], new["edited"], new["in_profile"]) == (old["id"], *[True] * 3)
    assert me.manage("read", first)["content"] == f"I live in Porto. {ALLERGY}"
    assert HOME in me.manage("read", longer)["content"]
    me.forget(longer)
    context = me.context("where do I live?")
    assert "Porto" in context and "Leeds" not in context
    assert me.retrieve("hello")["profile"].count("Porto") == 1
    assert HOME in json.dumps(me.manage("lineage", first))


def told_to(server, me, agent_id, text):
    """Pin an instruction that one agent was given, and return its line."""
    other = Person(server, me.namespace, agent_id)
    source = other.write(text, memory_type="preference")
    other.manage("update", source, pinned=True)
    return next(x for x in me.call("GET", "/facts")["facts"] if x["source_id"] == source)


def test_an_instruction_is_edited_for_every_agent_unless_by_one_of_them(server, me):
    line, other = (told_to(server, me, agent, "Call me Sam") for agent in ("ada", "bo"))
    me.call("PUT", f"/facts/{line['id']}", {"text": "Call me Samira"})
    assert [list(me.lines(agent_id=agent)) for agent in ("ada", "bo")] == [["Call me Samira"]] * 2
    me.call("PUT", f"/facts/{line['id']}", {"text": "Call me boss", "agent_id": "ada"})
    texts = [me.manage("read", each["source_id"])["content"] for each in (line, other)]
    assert texts == ["Call me boss", "Call me Samira"]


def test_dropping_one_agents_instruction_leaves_anothers(server, me):
    german = told_to(server, me, "ada", "Answer in German")
    told_to(server, me, "bo", "Answer in English")
    me.call("DELETE", f"/facts/{german['id']}")
    assert (me.lines(agent_id="ada"), list(me.lines(agent_id="bo"))) == ({}, ["Answer in English"])


def test_a_drop_takes_one_line_and_can_be_taken_back(me):
    source = me.tell(f"{ALLERGY}\nFrom now on, always answer in German.")
    line = me.lines()[ALLERGY]
    assert me.call("DELETE", f"/facts/{line['id']}")["dropped"]
    assert list(me.lines()) == ["From now on, always answer in German."]
    assert "peanuts" not in me.context("order me a thai takeaway")
    assert ALLERGY in me.manage("read", source)["content"] and me.facts()[ALLERGY]["dropped"]
    me.call("POST", f"/facts/{line['id']}/unpin")
    assert me.lines()[ALLERGY]["id"] == line["id"]


def test_an_older_copy_does_not_step_in_for_a_dropped_line(me):
    me.tell(ALLERGY, age=9)
    me.tell(ALLERGY, age=2)
    me.call("DELETE", f"/facts/{me.lines()[ALLERGY]['id']}")
    assert me.lines() == {}


def test_an_added_line_is_pinned_once_and_can_be_edited_and_dropped(me):
    added = [me.call("POST", "/facts", {"text": "The spare key is with Noor"}) for _ in range(2)]
    assert added[0]["id"] == added[1]["id"] and added[0]["in_profile"]
    path = f"/facts/{added[0]['id']}"
    assert me.call("PUT", path, {"text": "The spare key is with Ida"})["id"] == added[0]["id"]
    assert list(me.lines()) == ["The spare key is with Ida"]
    for text in (" ", "x " * 200):
        assert me.send("PUT", path, {"text": text}).status_code == 422
    me.call("DELETE", path)
    assert me.lines() == {}
    assert me.send("DELETE", f"{path}0").status_code == 404


def test_a_pinned_line_keeps_to_its_speaker_and_an_instruction_to_its_agent(me):
    me.tell(HOBBY, name="Will")
    me.tell("From now on, always answer in German.")
    for line in me.facts().values():
        me.call("POST", f"/facts/{line['id']}/pin")
    assert HOBBY in me.lines(speaker="Will") and HOBBY not in me.lines(speaker="Mei")
    assert len(me.lines(agent_id="ada")) == 2 and list(me.lines(agent_id="bo")) == [HOBBY]


def test_marks_outlast_an_edit_a_rebuilt_index_and_an_export_but_not_a_purge(new_server, tmp_path):
    server = new_server().start()
    me = Person(server)
    eventually(lambda: "embedder" not in server.call("GET", "/health")["degraded"])
    source = me.tell(f"{ALLERGY} {HOBBY}")
    pinned = me.call("POST", f"/facts/{me.facts()[HOBBY]['id']}/pin")
    me.call("DELETE", f"/facts/{me.facts()[ALLERGY]['id']}")
    me.manage("update", source, content=f"Hello there. {ALLERGY} {HOBBY}")
    exported = tmp_path / "export.jsonl"
    exported.write_text(server.cli("export").stdout)
    server.stop()
    shutil.rmtree(server.data_dir / "index")
    copy = new_server()
    copy.cli("import", str(exported))
    for each in (server, copy):
        there = Person(each.start(), me.namespace)
        eventually(lambda there=there: there.facts().get(ALLERGY, {}).get("topic") == "allergy")
        assert [line["id"] for line in there.lines().values()] == [pinned["id"]]
    me.call("POST", "/purge", {"ids": [source], "namespace": me.namespace})
    assert server.files_holding("railway") == []


def test_the_command_and_the_tool(server, me):
    def cli(*arguments):
        return server.cli("profile", *arguments, "-n", me.namespace).stdout

    def tool(**arguments):
        return me.call("POST", "/tools/profile", {"arguments": {"agent_id": "ada", **arguments}})

    me.tell(HOME)
    line_id = cli().split()[0]
    assert "I live in York.  (home, pinned)" in cli("edit", line_id, "I live in York.")
    assert "York" in cli("facts", "--topic", "home")
    assert [line["text"] for line in tool()["lines"]] == ["I live in York."]
    assert tool(op="drop", id=line_id)["dropped"] and cli() == ""
    assert tool(op="add", text=HOBBY)["in_profile"] and tool(op="facts")["total"] == 2


def test_the_old_switch_for_standing_preferences_turns_the_profile_off(new_server):
    me = Person(new_server(MEMORY_REFLECT_STANDING_PREFERENCES="false").start())
    assert not me.call("POST", "/facts", {"text": "Keep answers short."})["in_profile"]
    assert me.context("why is the sky blue") == ""


def test_profiles_from_before_a_write_are_let_go(tmp_path, cached_model):
    def held():
        gc.collect()
        return sum(isinstance(each, Profile) and ALLERGY in each.text for each in gc.get_objects())

    before = held()
    with Memdock(tmp_path) as memory:
        for text in (ALLERGY, HOME, HOBBY):
            memory.add_fact(text)
            assert text in memory.retrieve("hello")["profile"]
        assert held() == before + 1
