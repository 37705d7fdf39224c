"""Recall before and after reflection, with no LLM."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from statistics import mean
from typing import Any

from baselines.bench.data import Conversation, Message, Question
from baselines.bench.drive import ask, ingest
from baselines.bench.metrics import recall
from baselines.bench.scratch import scratch_host
from memory_server.api import Host, Unavailable

STORE, K, SHOWN = "hybrid_memory", 10, 5
Case = dict[str, Any]


def _ranked(host: Host, question: Question, k: int) -> list[str]:
    outcome = ask(host, question, k, 4000)
    if outcome.error:
        raise Unavailable(outcome.error)
    return list(dict.fromkeys(id for item in outcome.items for id in item.source_ids))[:k]


def _nights(host: Host, first: float, count: int) -> Counter[str]:
    """Run the server's nightly job on a simulated clock, and return the changes by kind."""
    changes = host.simulate_nights(first, count)
    del changes["processed"], changes["link"], changes["score"]
    return changes


def a_year_on(chats: list[Conversation], nights: int, cache: Path) -> dict[str, Any]:
    """Measure recall before and after many nights with no use, in which every memory decays."""
    before: list[float] = []
    after: list[float] = []
    changes = Counter[str]()
    for chat in chats:
        questions = [question for question in chat.questions if question.evidence]
        times = [message.timestamp for message in chat.messages if message.timestamp]
        with scratch_host(STORE, use_llm=False, cache=cache) as host:
            ingest(host, chat.messages, 100, lambda backlog: None)
            before += (recall(_ranked(host, q, K), q.evidence) for q in questions)
            changes += _nights(host, max(times, default=datetime.now(UTC)).timestamp(), 1 + nights)
            after += (recall(_ranked(host, q, K), q.evidence) for q in questions)
    return {
        "questions": len(before),
        f"recall@{K} before": round(mean(before), 4),
        f"recall@{K} after": round(mean(after), 4),
        "changes": dict(changes),
    }


def labelled_cases(split: str) -> list[Case]:
    """Model-labelled pairs of statements: changed facts, repeats and look-alikes."""
    lines = files(__package__).joinpath("cases.jsonl").read_text("utf-8").splitlines()
    return [case for case in map(json.loads, lines) if case["split"] == split]


def changed_facts(split: str, cache: Path) -> dict[str, dict[str, Any]]:
    """Count the checks that hold before and after a night, on pairs of statements months apart."""
    cases, now = labelled_cases(split), datetime.now(UTC)
    said = [
        Message(
            f"{side} {n}", f"{side} {n}", "user", case[side], None, now - timedelta(days=age - n)
        )
        for side, age in (("older", 300), ("newer", 120))
        for n, case in enumerate(cases)
    ]
    with scratch_host(STORE, use_llm=False, cache=cache) as host:
        ingest(host, said, 1, lambda backlog: None)
        before = list(_checks(host, cases))
        _nights(host, now.timestamp(), 1)
        after = list(_checks(host, cases))
    return {
        name: {
            "of": sum(check == name for check, _, _ in before),
            "before": sum(held for check, _, held in before if check == name),
            "after": sum(held for check, _, held in after if check == name),
            "missed": [text for check, text, held in after if check == name and not held],
        }
        for name in dict.fromkeys(check for check, _, _ in before)
    }


def _checks(host: Host, cases: list[Case]) -> Iterator[tuple[str, str, bool]]:
    def ranked(text: str) -> list[str]:
        return _ranked(host, Question(text, "", None, ()), SHOWN)

    for number, case in enumerate(cases):
        older, newer, questions = f"older {number}", f"newer {number}", case["questions"]
        if case["kind"] == "changed":
            yield "current fact ranks first", case["newer"], ranked(questions[0])[:1] == [newer]
            yield "earlier value is still found", case["older"], older in ranked(case["older"])
        elif case["kind"] == "repeat":
            places = len({older, newer}.intersection(ranked(questions[0])))
            yield "repeated fact is found", case["newer"], places > 0
            yield "repeated fact takes one place", case["newer"], places == 1
        else:
            for id, question in zip((older, newer), questions, strict=True):
                found = ranked(question)
                yield "look-alike is found", question, id in found
                yield "look-alike ranks first", question, found[:1] == [id]
