from datetime import UTC, datetime, timedelta, timezone

import pytest

from memory_server.core.query import Query
from memory_server.core.records import Memory

GARDEN = [
    f"{task} the {plant} {when}"
    for plant in ("roses", "tomatoes", "beans", "lavender", "apple tree")
    for task, when in (
        ("Water", "at dusk"),
        ("Prune", "before the frost"),
        ("Mulch", "with straw"),
        ("Feed", "with compost"),
        ("Check", "for aphids"),
        ("Weed around", "by hand"),
        ("Stake", "against the wind"),
        ("Shade", "in a heatwave"),
    )
]


def at(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


def test_words_match_in_every_script(either):
    cases = {
        "牙医": "周六带外婆去看牙医",
        "出張": "来週は金沢へ出張します",
        "학교": "내일 학교에서 만나요",
        "собака": "Гуляли с собакой в парке",
        "creme brulee": "Zoë adore la crème brûlée",
        "LODZ": "Pociąg do miasta Łódź",
        "किताब": "मेरी किताब मेज़ पर है",
        "ทะเล": "พรุ่งนี้ไปทะเลกับเพื่อน",
        "Zdenka": "Ask Zdenka about invoices",
        "when is that annual boiler inspection due?": "The boiler service is in March",
    }
    either.write(*cases.values(), *GARDEN)
    for query, text in cases.items():
        assert either.find(query)[:1] == [text]


def test_query_text_is_never_syntax(either):
    either.write("My canoe is called Petrel")
    for query in ('"canoe', "-canoe", "(canoe]", "NOT canoe", "canoe*", "canoe \ud800\0"):
        assert either.find(query) == ["My canoe is called Petrel"]
    for query in ("", "*", "  ", "👍"):
        assert either.find(query) == []


def test_small_talk_and_other_topics_get_nothing(either):
    either.write(*GARDEN)
    either.chat("s", "thanks", "You are welcome")
    for prompt in ("thanks", "ok, sounds good!", "谢谢你", "explain TCP slow start"):
        assert either.find(prompt) == []
    assert either.find("when do I prune roses?")[0] == "Prune the roses before the frost"


def test_a_doubtful_prompt_gets_the_memory(indexed):
    notes = ("My bicycle has a flat tyre", "I am vegetarian", "We use pnpm in this repository")
    indexed.write(*notes, *GARDEN[:8])
    assert indexed.find("suggest a dinner")[:1] == ["I am vegetarian"]
    assert indexed.find("explain TCP slow start") == []


def test_a_question_in_everyday_words_is_not_small_talk(either):
    either.write("The problem was a loose cable", role="user", speaker="Ada")
    assert either.find("What was the problem?") == ["The problem was a loose cable"]
    assert either.find("Thanks, Ada!") == []


def test_a_chinese_conversation(either):
    turns = [
        ("王小明", "李娜，你周末去哪儿玩了？"),
        ("李娜", "去了黄山，看到了云海。小明你呢？"),
        ("王小明", "我在家陪我的猫，它最近生病了。"),
        ("李娜", "你的猫叫什么名字？"),
        ("王小明", "叫豆豆。"),
        ("李娜", "希望它早点好起来。我养了一只狗，叫旺财。"),
    ]
    either.write(*(Memory(content=t, speaker=s, role="user", session_id="s") for s, t in turns))
    assert "叫豆豆。" in either.find("王小明的猫叫什么名字？", top_k=2)
    assert "黄山" in either.find("李娜周末去了哪里？")[0]
    assert either.find("黑洞是怎么形成的？") == []


def test_an_exact_text_is_first_with_a_high_score(either):
    either.write(*GARDEN)
    matches = either.matches(GARDEN[7])
    assert matches[0].row == 8 and matches[0].score >= 0.7
    scores = [match.score for match in matches]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] < scores[0] <= 1


def test_a_text_of_stop_words_is_found_by_its_wording(either):
    either.write("The Who", *(f"{note} {n}" for note in GARDEN for n in range(4)))
    assert either.find("the who")[0] == "The Who"


def test_a_change_for_someone_else_replaces_nothing(either):
    either.write("My son plays the drums", "My daughter now plays the cello")
    assert either.find("What does my son play?")[0] == "My son plays the drums"


@pytest.mark.parametrize(
    "theirs, mine, query",
    [
        ("My sister lives in Bergen", "I moved to Lyon", "Where does my sister live?"),
        ("Anna lives in Bergen", "I moved to Lyon", "Where does Anna live?"),
        ("我姐姐住在北京", "我搬到上海了", "我姐姐住在哪里？"),
    ],
)
def test_my_own_change_replaces_nothing_about_another_person(either, theirs, mine, query):
    either.write("I live in Oslo", theirs, mine)
    assert either.find(query)[0] == theirs


@pytest.mark.parametrize(
    "query, name",
    [
        ("Who am I?", "My name is Priya"),
        ("Do you know who I am?", "My name is Priya"),
        ("我是谁？", "我叫李雷"),
    ],
)
def test_who_am_i_finds_the_name(either, query, name):
    either.write(name, *GARDEN[:4])
    assert either.find(query)[:1] == [name]


def test_a_name_that_is_also_a_stop_word_is_found_by_meaning(indexed):
    indexed.write("Will is my manager", *GARDEN[:4])
    assert indexed.find("Who is Will?")[:1] == ["Will is my manager"]
    assert indexed.find("Who is it?") == []


def test_a_question_asked_before_does_not_beat_its_answer(either):
    either.chat("a", "My tortoise is Agatha")
    either.chat("b", "What is my tortoise called?")
    assert either.find("What is my tortoise called?")[0] == "My tortoise is Agatha"


def test_an_answer_is_found_through_its_question(either):
    either.write(*GARDEN)
    _, question, answer = either.chat(
        "s", "Help me plan a party", "Which cake does your sister like best?", "Lemon drizzle."
    )
    matches = {match.row: match for match in either.matches("my sister's favourite cake", top_k=3)}
    assert matches[answer.row].question_row == question.row


def test_a_long_message_gives_the_passage_that_matched(either):
    filler = ". ".join(GARDEN * 3)
    text = f"{filler}. The shed padlock opens with 4417. {filler}."
    either.chat("s", "Give me all the notes", text)
    start, end = either.matches("shed padlock")[0].span
    assert "4417" in text[start:end] and end - start <= 600


def test_the_named_speaker_comes_first(either):
    for name, text in (("Ada", "I adopted a grey cat"), ("Bo", "I adopted a ginger cat")):
        either.write(text, role="user", speaker=name, session_id=name)
    assert either.find("Which cat did Ada adopt?")[0] == "I adopted a grey cat"
    assert either.find("Which cat did Bo adopt?")[0] == "I adopted a ginger cat"


def test_dates_in_a_query_follow_its_clock(either):
    for month, dish in enumerate(("risotto", "goulash", "paella", "ramen"), 1):
        either.chat(dish, f"I cooked {dish} for dinner", occurred_at=at(2024, month, 12))
    now = datetime(2024, 4, 26, tzinfo=UTC)
    assert "paella" in either.find("What did I cook last March?", now=now)[0]
    assert "ramen" in either.find("What did I cook two weeks ago?", now=now)[0]
    assert "goulash" in either.find("What did I cook in February?")[0]


def test_yesterday_follows_the_speakers_clock(either):
    said = datetime(2021, 3, 1, 0, 20, tzinfo=timezone(timedelta(hours=9))).timestamp()
    either.chat("a", "I sold the van yesterday", occurred_at=said, utc_offset=9 * 3600)
    (match,) = either.matches("What did I sell on 28 February 2021?", explain=True)
    assert match.signals["speaks_of_period"] == 1


def test_an_echo_fills_one_place(either):
    either.chat("own", "I drink rooibos every evening")
    for session in range(10):
        echo = ("You drink oolong", "Sure! You drink oolong.", "As I recall, you drink oolong")
        either.chat(f"s{session}", GARDEN[session], echo[session % 3])
    found = either.find("What do I drink?")
    assert found[0] == "I drink rooibos every evening"
    assert sum("oolong" in text for text in found) == 1


def test_a_flood_of_copies_does_not_hide_the_rest(either):
    either.write("The backup of the photo server failed with a full disk")
    either.write(*["Backup finished"] * 700)
    assert len(either.find("backup")) == 2


def test_texts_that_differ_in_a_small_word_are_not_copies(either):
    texts = ["The gate code is 1234", "The gate code is 9876", "The gate code is not 1234"]
    texts += ["Change the gate code before June", "Change the gate code after June"]
    either.write(*texts)
    assert sorted(either.find("gate code")) == sorted(texts)


def test_a_follow_up_uses_the_recent_turns(either):
    either.write("Mira's brother is a pilot", "Tom's brother is a baker", "Ola's brother is a vet")
    for name in ("Mira", "Tom"):
        recent = [("user", f"Tell me about {name}"), ("assistant", "A colleague of yours.")]
        assert either.find("and her brother?", recent=recent)[0].startswith(name)
    assert either.find("thanks for that", recent=recent) == []


def test_a_lone_fact_ranks_beside_turns(either):
    either.chat("s", *GARDEN, "I should renew my passport some day", "Shall I set a reminder?")
    either.write(Memory(content="Passport expires on 9 August 2029", visibility="scope_org"))
    assert either.find("When does my passport expire?", (1, 2))[0].startswith("Passport expires")


def test_a_long_prompt_finds_what_it_touches(either):
    either.write(*GARDEN, "My cardiologist is Dr Quill at the Harbour clinic")
    ramble = " ".join(
        f"Paragraph {n} of the contract covers clause{n} in detail." for n in range(35)
    )
    assert "Quill" in either.find(f"{ramble} Also draft a note to my cardiologist.")[0]


def test_candidates_hold_what_an_exhaustive_search_finds(indexed):
    for week in range(12):
        indexed.chat(f"s{week}", *(f"{note} in bed {week}" for note in GARDEN))
    for query in ("aphids on the roses in bed 7", "what protects bed 3's lavender from hot days?"):
        assert indexed.matches(query)[0].row == indexed.matches(query, exhaustive=True)[0].row
    assert len(indexed.matches("bed", top_k=450)) == 450


def test_turns_sent_together_without_a_session_are_a_conversation(either):
    either.write(*GARDEN, role="user")
    either.chat(None, "Which bakery has the best sourdough?", "Hearthstone, by far.")
    assert "Hearthstone, by far." in either.find("best sourdough bakery")[:2]


def test_notes_sent_together_without_a_session_stand_alone(indexed, no_model):
    indexed.reopen(no_model)
    indexed.write(*GARDEN[:4], "Ask Zdenka about invoices", *GARDEN[4:8], role="user")
    assert indexed.find("Zdenka") == ["Ask Zdenka about invoices"]


@pytest.mark.parametrize(
    "fact, query",
    [
        ("The standup is at ten", "What time is the standup today?"),
        ("站会在十点半", "今天站会几点？"),
    ],
)
def test_today_in_a_question_does_not_ask_for_what_was_said_today(either, fact, query):
    either.write(fact, occurred_at=at(2024, 1, 5))
    either.chat("s", *GARDEN[:12], occurred_at=at(2024, 6, 1))
    now = datetime(2024, 6, 1, 12, tzinfo=UTC)
    assert either.find(query, now=now)[0] == fact
    assert either.find("I need to know how TCP slow start works today", now=now) == []


@pytest.mark.parametrize(
    "stale, right, query",
    [
        ("Tomorrow I see the physio", "On 2 June I fly to Rome", "What is happening tomorrow?"),
        ("明天我要去做理疗", "6月2日我飞罗马", "明天有什么安排？"),
    ],
)
def test_tomorrow_is_a_day_and_not_a_keyword(either, stale, right, query):
    either.write(right, stale, *GARDEN[:4], occurred_at=at(2024, 5, 20))
    assert either.find(query, now=datetime(2024, 6, 1, tzinfo=UTC))[0] == right


def test_a_follow_up_does_not_repeat_the_last_answer(either):
    either.write("Anna lives in Bergen", "Anna's brother Nils is a pilot", *GARDEN[:4])
    recent = [("user", "Where does Anna live?"), ("assistant", "In Bergen."), ("user", "thanks")]
    for asked in (recent, [*recent, ("user", "and her birthday?")]):
        assert either.find("and her brother?", recent=asked)[0] == "Anna's brother Nils is a pilot"


def test_a_question_about_a_known_name_is_no_task(indexed):
    indexed.write("Zofia Wrobel answers on 555 0142.", "I like green tea.", "My bike is blue.")

    def looks_up(text):
        return indexed.index.search(Query(text, facts=True), [1]).looks_up

    assert looks_up("Can you draft a short note so that I can reach Zofia Wrobel?")
    assert not looks_up("Can you draft a short note so that I can reach the plumber?")
