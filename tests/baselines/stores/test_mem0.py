import pytest

from baselines.mem0_memory.store import Mem0Memory


def facts(*texts):
    return {"memory": [{"text": text, "attributed_to": "user"} for text in texts]}


def test_mem0_extracts_facts_with_dates_and_context(drive, model):
    store = drive(Mem0Memory)
    model.queue(
        facts("Sold the van on 12 September 2020"), facts("Sold the van on 12 September 2020")
    )
    ids = store.exchange("I sold the van yesterday", "Good luck without a van")
    [hit] = store.hits("van")
    assert (hit.content, hit.source_ids) == ("Sold the van on 12 September 2020", ids)
    assert hit.signals["semantic_score"] > 0
    assert (
        "## Observation Date\n2020-09-13\n\n## Current Date\n2020-09-13" in model.requests[0].last
    )
    store.open().say("Yes, the van is sold")
    assert "Good luck without a van" in model.requests[1].last
    assert len(store.rows()) == 1


@pytest.mark.parametrize(("keep", "rows"), [(True, 1), (False, 0)])
def test_a_message_without_facts_is_kept_unless_asked_otherwise(drive, model, keep, rows):
    model.default = facts()
    store = drive(Mem0Memory, MEMORY_MEM0_KEEP_UNEXTRACTED=keep)
    store.say("My canoe is called Petrel")
    assert len(store.rows()) == rows


def test_a_later_fact_that_borrowed_a_forgotten_word_goes_too(drive, model):
    store = drive(Mem0Memory)
    model.queue(facts("Has a dog named Zorblax"), facts("Zorblax is three"), facts("Walks a dog"))
    [name], [age], _ = map(store.say, ("My dog is Zorblax", "He is three", "I walk the dog"))
    store.store.forget([name])
    assert [row["text"] for row in store.rows()] == ["Walks a dog", "user: He is three"]
    assert store.sources("three", 1) == [age]
    store.say("I feed him")
    assert "Zorblax" not in model.requests[-1].text


@pytest.mark.parametrize("between", [0, 12])
def test_a_later_fact_that_paraphrases_a_forgotten_message_goes_too(drive, model, between):
    store = drive(Mem0Memory)
    model.default = facts()
    model.queue(facts("Was diagnosed with diabetes"))
    [secret] = store.say("I was diagnosed with diabetes")
    for number in range(between):
        store.say(f"Parcel {number} has come")
    model.queue(facts("Lives with high blood sugar", "Runs each morning"))
    [run] = store.say("I run each morning because of it")
    store.store.forget([secret])
    assert [row["text"] for row in store.rows(extracted=True)] == ["Runs each morning"]
    assert store.files_holding("blood sugar") == []
    assert store.sources("morning run", 1) == [run]


def test_a_reworded_fact_on_another_subject_outlives_a_forgetting(drive, model):
    store = drive(Mem0Memory)
    model.default = facts()
    [secret, *_] = store.say("I was diagnosed with diabetes", *(f"Parcel {n}" for n in range(13)))
    model.queue(facts("Enjoys playing the oboe"))
    store.say("I love my oboe")
    store.store.forget([secret])
    assert [row["text"] for row in store.rows(extracted=True)] == ["Enjoys playing the oboe"]


def test_switching_to_qdrant_keeps_the_facts(drive, model):
    store = drive(Mem0Memory)
    [canoe], [secret] = store.say("I have a canoe"), store.say("My dog is Zorblax")
    assert store.open(MEMORY_MEM0_VECTOR_STORE="qdrant").sources("canoe") == [canoe, secret]
    store.store.forget([secret])
    assert store.files_holding("zorblax") == []
    assert store.sources("dog") == [canoe]
    assert len(model.requests) == 2
