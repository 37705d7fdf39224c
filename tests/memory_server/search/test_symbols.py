import pytest

from memory_server.core.records import Memory
from memory_server.knowledge.conflicts.verdicts import differ_in_detail, judge

DIFFERENT = [
    ("The freezer is set to {}", "18", "-18"),
    ("Alert when the load is {} 5", ">", "<"),
    ("The check is status {} 0", "!=", "="),
    ("The ticket costs {}40", "$", "€"),
    ("The parser is written in {}", "C++", "C#"),
    ("The mix ratio is {}", "1.5", "1/5"),
    ("The laser draws 5 {}", "mW", "MW"),
    ("Always run chmod with {}", "-r", "-R"),
    ("The sample has {} cells", "10²", "102"),
    ("The build reads {}", "./config", "../config"),
    ("Cut the pipe to 8{}", "'", '"'),
    ("The review went well {}", ":)", ":("),
]
LOOKALIKES = [
    ("Version {} broke the uploads", "What did {} break?", ["3.1.2", "3.2.1", "2.1.3"]),
    ("A device is at {}", "what is at {}?", ["192.168.1.20", "192.168.20.1"]),
    ("I use {} at work", "Where do I use {}?", ["C++", "C#", "C"]),
    ("One donor has blood group {}", "who has blood group {}?", ["A+", "A-"]),
    ("The deadline is {}", "what is due {}?", ["03/04/2027", "04/03/2027"]),
    ("我用{}写解析器", "谁用{}写解析器", ["F#", "F"]),
]


@pytest.mark.parametrize("role", [None, "assistant"])
def test_texts_that_differ_in_a_symbol_are_both_recalled(either, role):
    pairs = [[form.format(value) for value in values] for form, *values in DIFFERENT]
    either.write(*(text for pair in pairs for text in pair), role=role)
    for (form, *_), pair in zip(DIFFERENT, pairs, strict=True):
        assert set(pair) <= set(either.find(form.format("")))


def test_case_spacing_and_a_full_stop_make_no_other_text(either):
    either.write("The freezer is set to -18", "the freezer  is set to -18.")
    assert len(either.find("freezer")) == 1


@pytest.mark.parametrize(("form", "one", "other"), DIFFERENT)
def test_they_are_never_merged(form, one, other):
    older, newer = (Memory(content=form.format(value), occurred_at=1) for value in (one, other))
    assert judge(older, older).kind == "duplicate"
    assert judge(older, newer).kind != "duplicate"
    assert differ_in_detail(older.content, newer.content)


def test_a_query_finds_its_own_version_address_or_name_first(either):
    either.write(*(form.format(value) for form, _, values in LOOKALIKES for value in values))
    for form, question, values in LOOKALIKES:
        for value in values if len(values[-1]) > 1 else values[:-1]:
            for query in (value, question.format(value)):
                assert either.find(query)[0] == form.format(value), query
