import json

import pytest

from baselines.memoryos_memory.store import MemoryOSMemory

ODD = ["quokka", "zeppelin", "marzipan", "trombone", "fjord"]
ODD += ["origami", "tundra", "sextant", "paprika", "gondola"]
BREAD = {"topics": [{"content": "Baking bread", "keywords": ["bread"]}]}


def small(drive, **settings):
    settings = {"short_term_capacity": 1} | settings
    return drive(MemoryOSMemory, **{f"MEMORY_MEMORYOS_{k.upper()}": v for k, v in settings.items()})


@pytest.mark.parametrize("segments", [200, 2])
def test_eviction_loses_no_turn(drive, model, segments):
    model.on("List the `topics`", lambda _: {"topics": [{"content": str(len(model.requests))}]})
    store = small(drive, short_term_capacity=3, mid_term_capacity=segments, segment_threshold=2)
    ids = [store.exchange(f"Tell me about the {word}") for word in ODD]
    assert len(store.rows(tier="short_term")) == 3
    assert len(store.rows(tier="mid_term")) == min(segments, 7)
    assert [store.hits(word)[0].source_ids for word in ODD] == ids


def test_pages_pair_a_message_with_its_reply_across_requests(drive):
    store = drive(MemoryOSMemory, llm=False)
    store.say("Anyone there?", "Hello?")
    store.open().say("Yes", "Still here", role="assistant")
    assert [row["source_ids"] for row in store.rows()] == [["m0"], ["m1", "m2"], ["m3"]]


def test_pages_on_one_subject_share_a_chain_and_a_segment(drive, model):
    store = small(drive)
    model.on("List the `topics`", BREAD)
    store.exchange("I bake rye")
    store.exchange("It needs a long rise")
    model.on("running summary", {"summary": "On rye."})
    store.exchange("My tax is due")
    assert "I bake rye" in json.loads(model.asked("running summary")[-1].last)["summary_so_far"]
    model.on("carry on the subject", {"continues": False})
    model.on("running summary", {"summary": "On tax."})
    model.on("List the `topics`", {"topics": [{"content": "Tax returns", "keywords": ["tax"]}]})
    store.exchange("Goodbye")
    pages = store.rows(tier="mid_term")
    assert [page["chain_summary"] for page in pages] == ["On rye.", "On rye.", "On tax."]
    summaries = [page["segments"][0]["summary"] for page in pages]
    assert summaries == ["Baking bread", "Baking bread", "Tax returns"]
    assert len(model.requests) == 8  # three per eviction, but the first has no page before it


def test_heat_promotes_a_segment_to_profile_and_facts(drive, model):
    store = small(drive, long_term_capacity=2)
    model.on("List the `topics`", BREAD)
    facts = {"user_facts": ["Old", "Bakes bread", "Likes rye"], "assistant_facts": ["Gave tips"]}
    model.on("worth keeping", facts)
    for text in ("I bake rye bread", "Bread needs time", "Bread needs salt"):
        store.exchange(text)
    store.hits("bread")
    assert store.rows(tier="mid_term")[0]["segments"][0]["heat"] == 4  # 1 visit, 2 pages, recency
    assert store.rows(tier="long_term") == []
    store.exchange("Bread needs heat")
    assert [row["content"] for row in store.rows(about="user")] == ["Bakes bread", "Likes rye"]
    assert len(store.rows(about="assistant")) == 1
    assert [page["analysed"] for page in store.rows(tier="mid_term")] == [True] * 3
    assert store.rows(tier="mid_term")[0]["segments"][0]["heat"] == 1
    hits = store.hits("who likes rye?")
    assert hits[0].content == "About the user: Likes rye"
    assert hits[-1].content.startswith("Profile of the user")


def test_heat_decays_by_the_messages_time(drive):
    store = small(drive, recency_seconds=86400, segment_threshold=3)
    for day in (0, 0, 1):
        store.exchange("Hello", day=day)
    heats = [page["segments"][0]["heat"] for page in store.rows(tier="mid_term")]
    assert heats == [1.368, 2]


def test_facts_do_not_crowd_out_pages(drive, model):
    store = small(drive, mid_term_heat_threshold=1)
    model.on("worth keeping", {"user_facts": [f"Boiler {number}" for number in range(9)]})
    store.exchange("The yearly service of our old boiler is in March")
    store.exchange("Goodbye")
    assert any(hit.content.startswith("user: The yearly") for hit in store.hits("boiler", 3))
