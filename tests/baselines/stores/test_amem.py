import json

import pytest

from baselines.amem_memory.store import AMemMemory

STILL = {"should_evolve": False}


def rewrite(context, **more):
    actions = ["strengthen", "update_neighbor"]
    return {"should_evolve": True, "actions": actions, "new_context_neighborhood": [context]} | more


@pytest.fixture
def store(drive, model):
    model.on("Describe this", {"keywords": ["plain"], "context": "First.", "tags": ["old"]})
    model.on("network of notes", STILL)
    store = drive(AMemMemory, MEMORY_AMEM_REEMBED_EVERY=2)
    store.say("My tax return is due in May", "I listen to jazz", "I bake rye bread")
    return store


def test_a_note_links_to_and_evolves_only_its_related_neighbour(store, model):
    before = store.rows()
    plan = {"suggested_connections": [0, 0, 9, -1], "tags_to_update": ["baking"]}
    model.on("network of notes", rewrite("Bakes often.", new_tags_neighborhood=[["food"]], **plan))
    [second] = store.say("My sourdough bread rose well")
    assert len(model.requests) == 7  # two per note, but the first has no neighbours
    assert "rye bread" in json.loads(model.requests[-1].last)["neighbours"][0]["text"]
    tax, jazz, bread, new = store.open().rows()
    assert [tax, jazz] == before[:2]
    assert (bread["context"], bread["tags"]) == ("Bakes often.", ["food"])
    assert (new["links"], new["tags"]) == ([bread["id"]], ["baking"])
    assert store.store.links(5) == [(second, bread["id"])]
    [hit] = store.hits("sourdough rose", 1)
    assert hit.source_ids == [second, bread["id"]]
    assert "rye bread" in hit.content


def test_rewritten_notes_get_new_vectors_only_every_so_many_evolutions(store, model):
    def score():
        return next(h.score for h in store.hits("volcano eruption") if h.source_ids == ["m2"])

    stale = score()
    model.on("network of notes", rewrite("A volcano eruption."))
    store.say("Rye bread is dense")
    assert score() == pytest.approx(stale)
    store.say("Jazz is lively")
    assert score() > stale + 0.2


def test_forgetting_undoes_later_rewrites_and_keeps_earlier_ones(store, model):
    model.on("network of notes", rewrite("Likes music."))
    store.say("Jazz is lively")
    model.on("network of notes", rewrite("Owes 900."))
    [debt] = store.say("I owe 900 in tax")
    model.on("network of notes", rewrite("Bakes, and owes 900."))
    store.open(MEMORY_AMEM_NEIGHBOURS=2).say("I bake rye bread and file my return in May")
    store.store.forget([debt])
    assert [row["context"] for row in store.rows()][:3] == ["First.", "Likes music.", "First."]


def test_the_question_is_rewritten_unless_the_keywords_stray(store, model):
    model.on("to search notes by", {"keywords": "jazz"})
    assert store.sources("not my tax return due in May, but jazz", 1) == ["m1"]
    assert store.sources("tax return", 1) == ["m0"]
