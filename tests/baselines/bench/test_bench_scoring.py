import math

import numpy as np
import pytest

from baselines.bench import metrics
from baselines.bench.data import Conversation, Message, Question
from baselines.bench.report import text
from baselines.bench.report.tables import Cell, Table
from baselines.bench.results import Asked, Item, Outcome, Results, Row
from baselines.bench.scoring import IN_BUDGET, Scorer
from baselines.bench.statistics import bootstrap
from baselines.bench.statistics.summary import summarise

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
            "item recall@10": 2 / 3,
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
        assert citing.pop("item recall@10") == 0 < listing.pop("item recall@10")
        assert citing == listing
        assert citing[IN_BUDGET] < 0.5


def test_an_item_pays_once_for_the_messages_that_it_quotes():
    page = f"{TEXTS['m1']}\n{TEXTS['m2']}"
    assert scored([(page, ["m1", "m2"])], ["m2"], max_chars=len(page))[IN_BUDGET] == 1


def test_linked_notes_count_over_items_though_not_over_messages():
    groups = [[f"m{n}" for n in range(start, start + 4)] for start in range(0, 20, 4)]
    scores = scored([(" ".join(map(TEXTS.get, ids)), ids) for ids in groups], ["m19"])
    assert (scores["recall@10"], scores["item recall@10"]) == (0, 1)


def test_session_recall_needs_every_session_among_the_first():
    chat = Conversation("c", [Message(f"m{n}", f"s{n // 2}", "user", "x") for n in range(20)], [])
    outcome, longer = Outcome(), [Item("x", [message.id]) for message in chat.messages]
    question = Question("?", "kind", None, ("m0", "m12"), sessions=("s0", "s6"))
    Scorer(chat, 10, 4000).score(outcome, question, longer)
    assert (outcome.scores["session recall@5"], outcome.scores["session recall@10"]) == (0, 1)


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


def summed_up(*columns, conversations=1, repeats=1):
    rows = [
        Row(str(n), outcomes=[Outcome(scores={"MRR": score}) for score in column])
        for n, column in enumerate(columns)
    ]
    count = len(columns[0]) // repeats
    asked = [Asked(str(n * conversations // count), "?", "kind", None, {}) for n in range(count)]
    results = Results("", 0, {}, {}, {}, asked, rows, ["MRR"])
    summarise(results)
    return [row.overall["MRR"] for row in rows], [d.figures.get("MRR") for d in results.differences]


def test_pairing_finds_a_difference_that_overlapping_intervals_hide():
    base = np.random.default_rng(0).random(50) * 0.9
    (first, second), [gap] = summed_up(base, base + 0.02)
    assert second.low < first.high
    assert gap.low == pytest.approx(0.02) and gap.p < 0.001


def test_p_values_are_corrected_for_their_number():
    assert bootstrap.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    _, gaps = summed_up([0] * 6, [1] * 6, [1] * 6)
    assert gaps[0].p == pytest.approx(2 * 2 / 2**6, abs=0.01)


def test_conversations_are_resampled_whole_where_there_are_enough():
    scores = [0] * 200 + [1] * 200
    [by_question], [by_conversation] = (summed_up(scores, conversations=n)[0] for n in (4, 20))
    assert by_question.high == pytest.approx(0.55, abs=0.01)
    assert (by_conversation.high, by_conversation.n) == (pytest.approx(0.7, abs=0.05), 400)


def test_failures_are_left_out_and_many_withhold_the_figure():
    (few, many), [gap] = summed_up([None] + [1] * 39, [None] * 3 + [1] * 37)
    assert (few.value, few.n, few.partial) == (1, 39, True)
    assert many is gap is None


def test_repeats_do_not_count_as_more_questions():
    [figure], _ = summed_up([0, 1, 1, 1], repeats=2)
    assert (figure.value, figure.n, figure.sd) == (0.75, 2, pytest.approx(0.125**0.5))


def test_names_stay_text_in_markdown_and_latex():
    table = Table("T", ["store"], [[Cell("a|b\n<i> my_store 5% \\input")]])
    assert r"| a\|b \<i\> my_store 5% \\input |" in text.markdown(table)
    assert r"my\_store 5\% \textbackslash{}input" in text.latex([table], "", "")


def test_a_latex_table_has_a_label_and_true_minus_signs():
    table = Table("Recall@10", ["store", "gap"], [[Cell("a-b"), Cell("-0.30", "[-0.4, +0.1]")]])
    written = text.latex([table], "", "My_data}")
    assert r"\label{tab:my-data-recall-10}" in written
    assert r"a-b & $-$0.30 {\scriptsize [$-$0.4, +0.1]}" in written
