from pathlib import Path

import pytest

from memory_server.core.settings import Settings
from memory_server.embedding import Embedder
from memory_server.forgetting.repeats import Match, Meaning, Origin, statements_of
from memory_server.forgetting.sieve import Sieve
from memory_server.forgetting.words import Wording

LINES = Path(__file__).with_name("repeats.txt").read_text("utf-8").splitlines()
ALLOWED = {
    "erase": {Match.QUOTE},
    "hide": {Match.LOOSE},
    "out": {Match.LOOSE, Match.QUOTE},
    "stay": {Match.NONE},
    "unerased": {Match.NONE, Match.LOOSE},
}


@pytest.fixture(scope="module")
def embedder(cached_model):
    made = Embedder(Settings())
    made.start()
    made.wait()
    yield made
    made.close()


@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith("#")])
def test_what_counts_as_a_repeat(embedder, line):
    fact, origin, later, expected = line.split(" | ")
    said, _, correction = fact.partition(" >> ")
    prompt, _, sentence = later.rpartition(" >> ")
    given = Wording(sentence), Wording(prompt), Origin[origin.upper()], Meaning(embedder)
    statements = statements_of(said, correction)
    every = range(len(statements))
    served = every if given[2].informed else ()
    sieve = Sieve(statements)
    passed = sieve.passing(sentence, served) + sieve.opening_with(sentence)
    passed = every if origin == "answer" else passed
    found = (statements[at].match(*given) for at in passed)
    assert max(found, default=Match.NONE) in ALLOWED[expected]
