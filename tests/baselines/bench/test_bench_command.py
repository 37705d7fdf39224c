import json

import pytest

from tests.scripted_llm import ScriptedLLM, Status

STORE = """
from memory_server.api import Hit, Store

class Words(Store):
    llm_calls_per_message = 0

    def open(self):
        self.memories = []

    def store(self, memories):
        self.memories += memories

    def retrieve(self, query):
        word = query.text.split()[-1]
        return [Hit(m.content, [m.id]) for m in self.memories if word in m.content]

class Unciting(Words):
    def store(self, memories):
        if any("Hello" in memory.content for memory in memories):
            raise ValueError("no greetings")
        super().store(memories)

    def retrieve(self, query):
        if "tortoise" in query.text:
            raise ValueError("no reptiles")
        return [Hit(hit.content) for hit in super().retrieve(query)]
"""
MARKUP = "</script><img src=x onerror=alert(1)>"
LINES = [
    {"conversation": "a", "id": "1", "content": f"My canoe is called Petrel {MARKUP}"},
    {"conversation": "a", "id": "2", "content": "Hello there"},
    {"conversation": "b", "id": "1", "content": "My tortoise is Agatha"},
    {"conversation": "a", "question": "Name my canoe", "answer": "Petrel", "evidence": ["1"]},
    {"conversation": "b", "question": "Name my tortoise", "answer": "Agatha", "evidence": ["1"]},
    {"conversation": "b", "question": "Name my canoe", "answer": "Unknown", "category": MARKUP},
]


@pytest.fixture
def home(new_server):
    home = new_server()
    (home.folder / "mine.py").write_text(STORE)
    (home.folder / "own.jsonl").write_text("\n".join(map(json.dumps, LINES)))
    return home


def bench(home, stores, *options, **settings):
    arguments = ("own.jsonl", "--stores", stores, "--out", "out", "--cache", "cache", *options)
    return home.cli("bench", *arguments, **settings)


def rows(home):
    return json.loads((home.folder / "out/results.json").read_bytes())["rows"]


def test_stores_are_compared_and_failures_counted(home):
    done = bench(home, "./mine.py:Words,./mine.py:Unciting,hybrid_memory")
    words, unciting, hybrid = rows(home)
    recalls = [row["overall"]["recall@10"] for row in (words, unciting, hybrid)]
    assert [(recall["value"], recall["n"]) for recall in recalls] == [(1, 2), (0.5, 2), (1, 2)]
    assert words["outcomes"][2]["items"] == [], "one conversation leaked into the next"
    assert unciting["outcomes"][1]["error"] == "ValueError: no reptiles"
    assert unciting["refused"] == 1
    assert "failed on 1 of 3 questions" in done.stdout
    assert "Unciting (by text) | 0.500" in (home.folder / "out/results.md").read_text()
    assert r"hybrid\_memory & " in (home.folder / "out/results.tex").read_text()
    page = (home.folder / "out/report.html").read_text(encoding="utf-8")
    assert "Petrel" in page and "<img" not in page
    assert not home.data_dir.exists()


def test_answers_are_judged_and_a_rerun_only_repeats_what_failed(home):
    def reply(request):
        return "Petrel" if "Petrel" in request.last else "No idea"

    with ScriptedLLM() as llm:
        settings = llm.env() | {"MEMORY_LLM_RETRIES": "0", "MEMORY_LLM_DAILY_CALLS": "1"}
        llm.default = reply
        llm.on('"reference"', lambda request: {"correct": request.last.count("Petrel") == 2})
        llm.on("Records:\n[2025-01-01] user: My tortoise", Status(500))
        done = bench(home, "./mine.py:Words", **settings)
        mine, nothing, everything = rows(home)
        assert "about 18 LLM calls" in done.stderr
        judged = [row["overall"]["judged accuracy"]["value"] for row in (mine, nothing, everything)]
        assert judged == pytest.approx([1 / 3, 0, 1 / 3])
        assert sum(outcome["error"] is not None for outcome in everything["outcomes"]) == 2
        assert mine["usage"]["answer"]["input_tokens"] == 300

        llm.reset()
        llm.default = "No idea"
        bench(home, "./mine.py:Words", **settings)
        assert len(llm.requests) == 2
        assert not any(outcome["error"] for row in rows(home) for outcome in row["outcomes"])
    assert "test-key" not in (home.folder / "out/results.json").read_text()


def test_a_long_run_spends_nothing_until_it_is_confirmed(home):
    with ScriptedLLM() as llm:
        done = home.cli(
            "bench", "--stores", "./mine.py:Words", "--cache", "cache", check=False, **llm.env()
        )
        assert done.returncode == 1 and "Make about 204 calls" in done.stderr
        assert not llm.requests


def test_a_mistyped_store_stops_the_run_before_it_starts(home):
    done = bench(home, "./mine.py:Words,hybird_memory", check=False)
    assert done.returncode == 1 and "hybrid_memory" in done.stderr
    assert not (home.folder / "out").exists()


def test_compare_shows_each_running_store(home):
    (home.folder / "shadow.py").write_text(STORE.partition("class Unciting")[0])
    home.start(MEMORY_SHADOW_STORES="./shadow.py").store("My canoe is called [red]Petrel")
    shown = home.cli("compare", "Name my canoe", COLUMNS="160").stdout
    assert shown.count("My canoe is called [red]Petrel") == 2
    home.stop()
    replies = json.loads(home.cli("compare", "What is my canoe called?", "--json").stdout)
    assert {name: len(reply["items"]) for name, reply in replies.items()} == {
        "hybrid_memory": 1,
        "shadow": 0,
    }


def test_short_items_may_fill_the_budget_past_top_k(home):
    lines = [{"id": n, "content": f"canoe {n}"} for n in range(3)]
    lines.append({"question": "Which canoe", "evidence": [2]})
    (home.folder / "own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    bench(home, "./mine.py:Words", "--top-k", "2")
    scores = rows(home)[0]["outcomes"][0]["scores"]
    assert (scores["recall@2"], scores["recall in budget"]) == (0, 1)
