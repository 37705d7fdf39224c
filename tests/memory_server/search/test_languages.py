from datetime import UTC, datetime

import pytest

from memory_server.core.records import Memory
from tests.memory_server.search.conftest import Indexed
from tests.server import user

NOW = datetime(2026, 5, 20, 12, tzinfo=UTC)
NOTES = {
    "ar": ["اشتريت السيارة من معرض في عمان", "أختي تسكن بالقاهرة", "والكتاب على الطاولة"],
    "he": ["אחותי גרה בחיפה כבר שנתיים", "קניתי את המכונית בשנה שעברה"],
    "hi": ["किताबें अलमारी में रखी हैं", "मेरी बहन जयपुर में रहती है"],
    "el": ["Το κλειδί του αυτοκινήτου είναι στο συρτάρι", "Η αδελφή μου μένει στην Πάτρα"],
    "es": ["Mis dos gatas duermen en la cocina", "El cumpleaños de mi madre es en mayo"],
    "de": ["Ich habe die Häuser in Ulm verkauft", "Der Geburtstag meiner Mutter ist im Mai"],
    "tr": ["Bu kitapları ben çok sevdim", "Annem için bir çiçek aldım"],
    "ru": ["Наш дом стоит у реки", "Я купил себе велосипед"],
    "ja": ["うちの猫の名前はミケです", "母の誕生日は五月です"],
    "th": ["ฉันชอบกินข้าวผัด", "แมวของฉันชื่อส้ม"],
}


@pytest.fixture
def keywords(tmp_path, no_model):
    indexed = Indexed(tmp_path, no_model)
    yield indexed
    indexed.close()


def test_a_word_finds_its_other_forms_and_itself(keywords):
    keywords.write(*(text for texts in NOTES.values() for text in texts))
    forms = {"سيارة": "السيارة", "كتاب": "والكتاب", "חיפה": "בחיפה", "למכונית": "המכונית"}
    forms |= {"किताब": "किताबें", "αυτοκίνητο": "αυτοκινήτου", "gato": "gatas", "Haus": "Häuser"}
    forms |= {
        "kitap": "kitapları",
        "Где мой дом?": "дом",
        "猫の名前は何ですか": "猫",
        "แมวชื่ออะไร": "แมว",
    }
    for query, written in forms.items():
        assert written in keywords.find(query)[0], query
        assert written in keywords.find(written)[0], written


@pytest.mark.parametrize(
    ("language", "prompt"),
    [
        ("es", "Explica el protocolo de enrutamiento de la red"),
        ("de", "Was ist die Hauptstadt von Peru?"),
        ("ja", "フランスの首都はどこですか"),
        ("hi", "फ्रांस में राजधानी क्या है"),
    ],
)
def test_stop_words_alone_find_nothing(keywords, language, prompt):
    keywords.write(*NOTES[language])
    assert keywords.find(prompt) == []


def test_a_long_question_with_one_known_word_is_answered(keywords):
    keywords.write(*NOTES["es"])
    asked = "Necesito organizar una fiesta sorpresa, ¿recuerdas la fecha exacta del cumpleaños?"
    assert keywords.find(asked)[0] == NOTES["es"][1]


def test_an_english_word_is_no_foreign_stop_word(keywords):
    keywords.write("Melanie sold her piano", "The son washed the car")
    assert "The son washed the car" in keywords.find("Melanie son car")


@pytest.mark.parametrize(
    ("query", "day"),
    [
        *[("Was habe ich gestern gemacht?", "05-19"), ("昨日は何をした？", "05-19")],
        *[("Что я делал вчера?", "05-19"), ("¿Qué hice ayer?", "05-19"), ("ayer", "05-19")],
        *[("what did I do in Q1?", "02-02"), ("what did I do before March?", "02-02")],
        *[("what did I do on 13.05.2026?", "05-13"), ("what did I do on 4/10/2026?", "04-10")],
        *[("what did I do on 10/4/2026?", "04-10"), ("what did I do a week ago?", "05-13")],
        ("what did I do on the 16th?", "05-16"),
    ],
)
def test_a_date_finds_its_day(keywords, query, day):
    done = {"05-19": "Fig tree", "05-13": "門を直した", "04-10": "Ich habe Brot gebacken"}
    done |= {"05-16": "Я починил калитку", "02-02": "I waxed the skis", "05-20": "Compré la leche"}
    for when, text in done.items():
        said = datetime.fromisoformat(f"2026-{when}T12:00Z").timestamp()
        keywords.write(Memory(content=text, role="user", session_id=when, occurred_at=said))
    assert keywords.find(query, now=NOW)[0] == done[day]


def test_facts_do_not_displace_the_day_that_is_asked_about(server, namespace):
    done = {
        "05-20": "I ordered new tyres",
        "05-13": "I fixed the gate",
        "02-02": "I waxed the skis",
    }
    for day, text in done.items():
        server.store(
            user(text, timestamp=f"2026-{day}T10:00Z"), namespace=namespace, session_id=day
        )
    for when, day in (("in Q1", "02-02"), ("on 13.05.2026", "05-13")):
        found = server.found(f"what did I do {when}?", namespace=namespace, now=NOW.isoformat())
        assert found[0] == done[day]


def test_a_turn_is_a_candidate_for_what_its_session_named_long_before(keywords):
    asides = ["Всё утро шёл дождь.", "Поезд опоздал.", "На обед был суп.", "Нужны новые туфли."]
    offices = {f"Клиент{n}": f"Адрес офиса: Лесная, {n + 500}." for n in range(240)}
    keywords.write(
        *(
            Memory(content=text, role="user", session_id=name)
            for name, address in offices.items()
            for text in (f"Сегодня приходил {name}.", *asides, address)
        )
    )
    for name in list(offices)[::40]:
        assert offices[name] in keywords.find(f"Какой адрес офиса у {name}?", top_k=50)
