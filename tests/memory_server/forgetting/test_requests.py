import pytest

from tests.server import user

# None of these messages is among the examples that the reader was fitted on.
REQUESTS = [
    ("My dentist is Dr Halvorsen", "pls wipe what i told u about dr halvorsen"),
    ("I owe Priya 450 euros", "stop remembering the 450 i owe priya"),
    ("Ich wohne in Leipzig", "vergiss bitte dass ich in Leipzig wohne"),
    ("Trabajo en Iberdrola", "olvida que trabajo en iberdrola"),
    ("Я работаю в Тинькофф", "забудь, что я работаю в Тинькофф"),
    ("我住在苏州", "忘掉我住在苏州这件事"),
]
OTHERS = [
    ("My dentist is Dr Halvorsen", "delete the calendar entry with dr halvorsen"),
    ("I owe Priya 450 euros", "i keep forgetting that i owe priya 450 euros"),
    ("Ich wohne in Leipzig", "vergiss nicht, dass ich in Leipzig wohne"),
    ("我住在苏州", "别忘了我住在苏州"),
]


@pytest.fixture
def left_of(server, namespace, forget):
    def tell(fact, later, *, forget_first=True):
        server.store(user(fact, id="fact"), namespace=namespace)
        steps = [lambda: forget("fact"), lambda: server.store(later, namespace=namespace)]
        for step in steps if forget_first else reversed(steps):
            step()
        return server.contents(namespace=namespace)

    return tell


@pytest.mark.parametrize("forget_first", [True, False])
@pytest.mark.parametrize(("fact", "asking"), REQUESTS)
def test_a_request_to_forget_is_hidden_in_any_wording(left_of, fact, asking, forget_first):
    assert left_of(fact, asking, forget_first=forget_first) == []


@pytest.mark.parametrize(("fact", "later"), OTHERS)
def test_a_reminder_or_a_task_stays(left_of, fact, later):
    assert left_of(fact, later) == [later]


def test_news_keeps_its_negation(left_of):
    (left,) = left_of("My locker is 4417", "forget locker 4417 and i do not eat pork anymore")
    assert "i do not eat pork anymore" in left and "4417" not in left


@pytest.mark.parametrize("sign", ["\u200b", "\u0301", "\x00", "🙂", "…" * 300])
def test_odd_characters_in_a_request_lose_nothing(left_of, sign):
    left = left_of("My locker is 4417", f"{sign}forget locker 4417{sign}, {sign}. I moved to Porto")
    assert "I moved to Porto" in left[-1]


def test_the_request_is_found_after_many_mentions(server, namespace, forget):
    mentions = [f"Parcel {n} goes to my locker 4417 today" for n in range(80)]
    fact = user("My locker is 4417", id="fact")
    *_, asking = server.store(fact, *mentions, "Forget my locker 4417", namespace=namespace)["ids"]
    assert forget("fact")["withheld"] == [asking]
