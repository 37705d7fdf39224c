import pytest

from memory_server.knowledge.conflicts.verdicts import DISTINCT, OTHER_VOICE
from memory_server.reflection.announced_changes import ANNOUNCED, reconsider


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("The board meeting is on 4 June", "The board meeting was postponed to 11 June"),
        ("We host the docs on Netlify", "We moved the docs to Vercel"),
        ("Ines runs the night shift", "Karl has taken over the night shift from Ines"),
        ("I shop at Lidl", "I stopped shopping at Lidl"),
    ],
)
def test_an_announced_change_is_noticed_in_one_voice(older, newer):
    assert reconsider(older, newer, DISTINCT) == ANNOUNCED
    assert reconsider(older, newer, OTHER_VOICE) == OTHER_VOICE


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("The board meeting is on 4 June", "The staff meeting was postponed to 11 June"),
        ("The board meeting is on 4 June", "The board meeting might be moved to 11 June"),
        ("The project budget is 500", "The project deadline moved to 7 May"),
        ("Order 17 is packed", "Order 18 is now packed"),
        ("Team A has 4 people", "Team B now has 5 people"),
        ("I visited Rome in 2020", "I now visited Rome in 2024"),
        ("The shed is red", "We moved the shed"),
    ],
)
def test_another_matter_is_not(older, newer):
    assert reconsider(older, newer, DISTINCT) == DISTINCT
