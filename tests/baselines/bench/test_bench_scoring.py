import math

import numpy as np
import pytest

from baselines.bench import bootstrap, metrics
from baselines.bench.data import Conversation, Message, Question
from baselines.bench.report import text
from baselines.bench.report.tables import Cell, Table
from baselines.bench.results import Asked, Item, Outcome, Results, Row
from baselines.bench.scoring import IN_BUDGET, Scorer

TEXTS = {f"m{n}": " ".join(f"w{n:02}x{word}" for word in range(10)) for n in range(30)}
TEXTS |= {"short": "Porto.", "chinese": "周六带外婆去看牙医"}


def scored(items, evidence, max_chars=4000, texts=TEXTS):
    messages = [Message(id, "s", "user", content) for id, content in texts.items()]
    outcome = Outcome([Item(content, list(ids)) for content, ids in items])
    scorer = Scorer(Conversation("c", messages, []), 10, max_chars)
    scorer.score(outcome, Question("?", "kind", None, tuple(evidence)), outcome.items)
    return outcome.scores


def whole(*ids):
    return [(TEXTS[id], [id]) for id in ids]


def test_scores_of_a_ranking_worked_by_hand():
    scores = scored(whole("m1", "m2", "m2", "m3", "m4"), ["m2", "m4", "m9"], max_chars=130)
    assert scores == pytest.approx(
        {
            "recall@1": 0,
            "recall@3": 1 / 3,
            "recall@5": 2 / 3,
            "recall@10": 2 / 3,
            IN_BUDGET: 1 / 3,
            "nDCG@10": (1 / math.log2(3) + 1 / math.log2(5)) / (1 + 1 / math.log2(3) + 1 / 2),
            "MRR": 1 / 2,
        }
    )


def test_a_summary_that_cites_everything_gains_nothing():
    ids = list(TEXTS)
    for evidence in (["m25"], ["m2", "m8", "m20"]):
        citing = scored([("They talked.", ids)], evidence, max_chars=300)
        listing = scored(whole(*ids), evidence, max_chars=300)
        assert citing == listing
        assert citing[IN_BUDGET] < 0.5


def test_an_item_pays_once_for_the_messages_that_it_quotes():
    page = f"{TEXTS['m1']}\n{TEXTS['m2']}"
    assert scored([(page, ["m1", "m2"])], ["m2"], max_chars=len(page))[IN_BUDGET] == 1


def test_without_ids_messages_are_found_by_their_text():
    context = f"[1] {TEXTS['m7']}\n[2] {TEXTS['m3'][:50].upper()}... [3] porto 周六带外婆去看牙医"
    scores = scored([(context, [])], ["m3", "short", "chinese", "m4"], max_chars=125)
    assert (scores["recall@10"], scores["MRR"], scores[IN_BUDGET]) == (3 / 4, 1 / 2, 1 / 4)


def test_without_ids_a_dump_of_short_messages_gains_nothing():
    texts = {f"s{n}": f"I planted tree {n}." for n in range(30)} | {"word": "Planted."}
    dump = [("\n".join(list(texts.values())[:30]), [])]
    assert scored(dump, ["s25"], texts=texts)["recall@10"] == 0
    assert scored(dump, ["s3"], texts=texts)["MRR"] == 1 / 4
    assert scored(dump, ["word"], texts=texts)[IN_BUDGET] == 0


def test_answer_overlap():
    assert metrics.f1("On 7 May, 2023.", "7 may 2023") == pytest.approx(6 / 7)
    assert metrics.f1("", "x") == metrics.bleu1("...", "x") == 0
    assert metrics.bleu1("the the", "the red van") == pytest.approx(0.5 * math.exp(1 - 3 / 2))


def test_an_interval_agrees_with_the_normal_approximation():
    estimate = bootstrap.mean([0, 1] * 200, seed=1)
    assert (estimate.low, estimate.high) == pytest.approx((0.451, 0.549), abs=0.006)
    assert bootstrap.ratio([(10, 1), (30, 7)], seed=1).value == 5


def test_pairing_finds_a_difference_that_overlapping_intervals_hide():
    base = np.random.default_rng(0).random(50) * 0.9
    rows = [
        Row(name, outcomes=[Outcome(scores={"MRR": score + gain}) for score in base])
        for name, gain in (("a", 0), ("b", 0.02))
    ]
    results = Results("", 0, {}, {}, {}, [Asked("c", "?", "kind", None, {})] * 50, rows)
    results.summarise()
    [difference] = results.differences
    assert rows[1].overall["MRR"].low < rows[0].overall["MRR"].high
    assert (difference.store, difference.figures["MRR"].low) == ("b", pytest.approx(0.02))


def test_names_stay_text_in_markdown_and_latex():
    table = Table("T", ["store"], [[Cell("a|b\n<i> my_store 5% \\input")]])
    assert r"| a\|b \<i\> my_store 5% \\input |" in text.markdown(table)
    assert r"my\_store 5\% \textbackslash{}input" in text.latex([table], "", "")


def test_a_latex_table_has_a_label_and_true_minus_signs():
    table = Table("Recall@10", ["store", "gap"], [[Cell("a-b"), Cell("-0.30", "[-0.4, +0.1]")]])
    written = text.latex([table], "", "My_data}")
    assert r"\label{tab:my-data-recall-10}" in written
    assert r"a-b & $-$0.30 {\scriptsize [$-$0.4, +0.1]}" in written
