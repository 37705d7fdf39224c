import random

import numpy as np
from rank_bm25 import BM25Okapi

from baselines.bm25_memory.okapi import LiveOkapi
from baselines.bm25_memory.store import BM25Memory


def test_scores_equal_rank_bm25s_as_documents_come_and_go():
    chance = random.Random(0)
    vocabulary, weights = [f"w{n}" for n in range(400)], [1 / n for n in range(1, 401)]
    live, documents = LiveOkapi(), {}
    for _ in range(5):
        for _ in range(101):
            words = chance.choices(vocabulary, weights, k=chance.randrange(30))
            documents[live.add(words)] = words
        for slot in chance.sample(sorted(documents), 40):
            live.remove(slot, documents.pop(slot))
        query = ["w0", "w0", "w9", "w70", "absent"]
        expected = BM25Okapi(list(documents.values())).get_scores(query)
        np.testing.assert_allclose(live.get_scores(query)[list(documents)], expected)


def test_the_rarer_word_wins_among_two_memories(drive):
    store = drive(BM25Memory, llm=False)
    ids = store.say("my red canoe", "my red kite")
    assert store.sources("red canoe") == ids
    assert store.hits("submarine") == []


def test_a_compressed_note_is_indexed_beside_its_messages(drive, model):
    store = drive(BM25Memory)
    model.default = {"summary": "Bought one.", "compressed_memory": "Has Petrel.", "tags": ["boat"]}
    store.store.options = {"compress_prompt": "Be terse."}
    ids = store.exchange("I bought a canoe")
    [note] = store.hits("boat")
    assert (note.content, note.source_ids) == ("Bought one.\nHas Petrel.", ids)
    assert store.sources("canoe") == ids[:1]
    assert len(model.asked("Be terse.")) == 1
    sources = {row["content"]: row["compression_source"] for row in store.store.rows(9)}
    assert (sources[note.content], sources["I bought a canoe"]) == (
        "gateway-openai-http",
        "fallback",
    )
    store.say("The model ignores this")
    store.open(MEMORY_BM25_COMPRESS=False).say("I sold it")
    assert (len(model.requests), len(store.hits("boat"))) == (2, 1)
