import secrets

import pytest
from sqlalchemy import update

from memory_server.ledger.tables.memories import memories
from tests.server import assistant, user

TRANSCRIPT = [
    user("Shall I book the ferry for the weekend?"),
    assistant("Do you want the early crossing?"),
    user("yes"),
    assistant("And a cabin as well?"),
    user("yes"),
    assistant("Both are booked for Saturday."),
    user("Then please remind me on Friday."),
    assistant("I will remind you at noon."),
]
TEXTS = [message["content"] for message in TRANSCRIPT]


@pytest.mark.parametrize("session", ["s1", None])
def test_resent_history_is_stored_once(server, namespace, session):
    summary = {"role": "system", "content": "Summary of the chat so far"}
    for request in (
        TRANSCRIPT[:2],
        TRANSCRIPT[:4],
        TRANSCRIPT[:4],
        TRANSCRIPT[:6],
        TRANSCRIPT[:4],
        [summary, *TRANSCRIPT[4:]],
    ):
        last = server.store(*request, namespace=namespace, session_id=session)
    assert len(last["ids"]) == 2
    assert server.contents(namespace=namespace) == TEXTS


def spelt(letters, **fields):
    """A capital stands for something that the user says, a small letter for a reply."""
    return [
        (user if letter.isupper() else assistant)(f"This is message {letter} in full", **fields)
        for letter in letters
    ]


@pytest.mark.parametrize("fields", [{}, {"timestamp": "2026-03-01"}], ids=["no time", "a day"])
@pytest.mark.parametrize("session", ["s1", None])
@pytest.mark.parametrize(
    ("requests", "record"),
    [
        ("Tt Ff Tt", "TtFfTt"),
        ("Tt Ff Tt Ff Tt Tt", "TtFfTtFfTt"),
        ("Ttu Ffu Ttu", "TtuFfuTtu"),
        ("T t F f T t", "TtFfTt"),
        ("Tt TtFf TtFfTt TtFfTt", "TtFfTt"),
        ("Tt TtFf FfTt TtFf", "TtFfTtFf"),
        ("Tt FfTt", "TtFfTt"),
        ("Ad Bd Cd", "AdBdCd"),
        ("Ad AdBd AdBdCd", "AdBdCd"),
        ("A d B d", "AdBd"),
        ("AaBd AaCd", "AaBdCd"),
        ("Aa Ab", "AaAb"),
        ("A Aa AaB AaBb", "AaBb"),
        ("AaBb AaBc AaBcDd", "AaBbcDd"),
        ("AaBbCc SCcDd SCcDdEe", "AaBbCcSDdEe"),
        ("AaBb AxBbCc", "AaBbxCc"),
    ],
)
def test_only_history_is_skipped(server, namespace, session, fields, requests, record):
    for request in requests.split():
        server.store(*spelt(request, **fields), namespace=namespace, session_id=session, wait=False)
    assert "".join(text.split()[3] for text in server.contents(namespace=namespace)) == record


def test_what_is_truly_said_again_is_kept(server, namespace):
    said = [
        "yes",
        "yes",
        "I live in Tartu again",
        "I moved to Porto for work",
        "I live in Tartu again",
    ]
    for text in said:
        server.store(text, namespace=namespace)
    assert server.contents(namespace=namespace) == said


def test_the_same_words_on_another_day_are_kept(server, namespace):
    for day in (1, 2, 2):
        server.store(
            user("I took my morning tablets", timestamp=f"2026-03-0{day}T08:00Z"),
            namespace=namespace,
        )
    assert len(server.contents(namespace=namespace)) == 2


def test_a_daily_exchange_with_no_times_is_no_retry(server, namespace):
    exchange = [user("I took my morning tablets"), assistant("Noted, well done today.")]
    server.store(*exchange, namespace=namespace)
    yesterday = {name: memories.c[name] - 86400 for name in ("created_at", "occurred_at")}
    with server.ledger().database.write() as connection:
        connection.execute(
            update(memories).where(memories.c.namespace == namespace).values(yesterday)
        )
    assert server.store(*exchange, namespace=namespace)["stored"]
    assert not server.store(*exchange, namespace=namespace)["stored"]
    assert len(server.contents(namespace=namespace)) == 4


def test_a_resent_transcript_does_not_bring_back_the_forgotten(server, namespace):
    ids = server.store(*TRANSCRIPT[:4], namespace=namespace)["ids"]
    server.call("DELETE", f"/memories/{ids[0]}", params={"namespace": namespace})
    server.store(*TRANSCRIPT, namespace=namespace)
    assert server.contents(namespace=namespace) == TEXTS[1:]


def test_what_was_forgotten_can_be_told_again(server, namespace):
    text = "The spare key is under the gnome"
    [first] = server.store(text, namespace=namespace)["ids"]
    server.call("DELETE", f"/memories/{first}", params={"namespace": namespace})
    server.store(text, namespace=namespace)
    assert server.contents(namespace=namespace) == [text]


@pytest.mark.parametrize("moment", ["2021", "20210301", 20210301, "20210301120000"])
def test_a_date_of_bare_digits_is_not_taken_for_an_epoch(server, namespace, moment):
    body = {"messages": [user("I sold the van", timestamp=moment)], "namespace": namespace}
    assert "messages.0.timestamp" in server.http.post("/store", json=body).json()["detail"]
    assert server.contents(namespace=namespace) == []


def test_an_id_makes_a_retry_harmless_and_new_text_an_update(server, namespace):
    first = server.store(user("The code is on the fridge", id=7), namespace=namespace)
    again = server.store(user("The code is on the fridge", id=7), namespace=namespace)
    assert (again["stored"], again["reason"]) == (False, "duplicate_memory")

    edited = server.store(user("The code is in the drawer", id="7"), namespace=namespace)
    assert (edited["ids"], edited["updated_ids"]) == ([], first["ids"])
    [item] = server.retrieve("where is the code", namespace=namespace)["items"]
    assert (item["content"], item["source_ids"]) == ("The code is in the drawer", ["7"])


def test_content_comes_as_a_string_parts_or_null(server, namespace):
    parts = [
        {"type": "thinking", "thinking": "private"},
        {"type": "text", "text": "First part"},
        {"type": "image_url", "image_url": {"url": "data:x"}},
        "Second part",
    ]
    server.store(user(parts), assistant(None), user({"text": "Third"}), namespace=namespace)
    assert server.contents(namespace=namespace) == ["First part\nSecond part", "Third"]


def test_other_programs_fields_are_read(server, namespace):
    gemini = [{"text": "Hm", "thought": True}, {"text": "Falco noted"}, {"functionCall": {}}]
    server.store(
        {"role": "user", "parts": [{"text": "My oven is a Falco"}], "createdAt": "2021-03-01"},
        {"role": "model", "content": "", "parts": gemini},
        {"role": "assistant", "tool_calls": [{"id": "1"}]},
        {"role": "assistant", "content": "", "reasoning_content": "Let me think about it"},
        {"role": "user", "content": "", "sender": "Mei Ling Zhou", "sent": "2 March 2021 10:00"},
        {"type": "function_call", "arguments": "{}"},
        {"role": "tool", "content": {"temp": 21}},
        {"type": "ai", "content": "It is warm"},
        {"sender": "Mei", "text": "Thanks"},
        {"role": "user", "content": [{"type": "input_audio", "transcript": "Said aloud"}]},
        namespace=namespace,
    )
    items = server.call("GET", "/memories", params={"namespace": namespace})["items"][::-1]
    assert [(each["speaker"] or each["role"], each["content"]) for each in items] == [
        ("user", "My oven is a Falco"),
        ("assistant", "Falco noted"),
        ("tool", '{"temp": 21}'),
        ("assistant", "It is warm"),
        ("Mei", "Thanks"),
        ("user", "Said aloud"),
    ]
    assert items[0]["timestamp"].startswith("2021-03-01")


@pytest.mark.parametrize("empty", [{}, {"content": ""}, {"content": None}, {"parts": []}])
def test_text_in_an_unknown_field_is_refused_by_name(server, namespace, empty):
    said = [user("My oven is a Falco"), {"role": "user", "body": "My kettle is copper"} | empty]
    refused = server.http.post("/store", json={"messages": said, "namespace": namespace})
    assert refused.status_code == 422
    assert all(name in refused.json()["detail"] for name in ("messages.1", "content", "body"))
    assert server.contents(namespace=namespace) == []


def test_the_list_is_paged(server, namespace):
    texts = [f"Shelf {number}" for number in range(12)]
    server.store(*texts, namespace=namespace)

    def page(**params):
        return server.http.get("/memories", params={"namespace": namespace, "limit": 5, **params})

    for paging in ({"offset": 5}, {"page": 2}):
        assert [each["content"] for each in page(**paging).json()["items"]] == texts[6:1:-1]
    assert page(offset=12).json()["items"] == []
    assert "cursor" in page(cursor="abc").json()["detail"]


def test_half_an_emoji_does_not_lose_the_message(server, namespace):
    body = r'{"namespace": "%s", "messages": [{"content": "cut \ud83d \ud83d\ude00 \\ud83d"}]}'
    server.call("POST", "/store", content=body % namespace)
    assert server.contents(namespace=namespace) == ["cut \ufffd 😀 \\ud83d"]


def test_recalled_text_is_not_stored_again(server, namespace):
    server.store("My canoe is called Petrel", namespace=namespace)
    for turn in range(20):
        answer = server.retrieve("canoe", namespace=namespace, debug_render_prompt=True)
        block = answer["debug"]["memory_block_preview"] if turn % 2 else answer["memory_context"]
        assert "Petrel" in block
        server.store(f"{block}\nQuestion number {turn}", namespace=namespace)
    rest = [f"Question number {turn}" for turn in range(20)]
    assert server.contents(namespace=namespace) == ["My canoe is called Petrel", *rest]


def test_machine_turns_are_dropped_and_real_text_is_not(server, namespace):
    real = [
        "My cardiologist checks my heartbeat on Fridays",
        "Our API must always return a valid JSON object",
    ]
    heartbeat = user("[OpenClaw heartbeat poll]"), assistant("NO_REPLY")
    cron = user("[cron:3f2a9c daily-report] Send the report"), assistant("The report is sent.")
    machine = [*heartbeat, *cron] * 25
    server.store(*machine, *real, namespace=namespace)
    assert server.contents(namespace=namespace) == real
    assert server.found("valid JSON object", namespace=namespace)[0] == real[1]


def test_envelopes_are_neither_stored_nor_searched(server, namespace):
    envelope = 'Conversation info (untrusted metadata):\n```json\n{"chat_id": "room_5521"}\n```\n\n'
    server.store(envelope + "I am allergic to kiwi", namespace=namespace)
    assert server.contents(namespace=namespace) == ["I am allergic to kiwi"]
    assert server.found("room_5521", namespace=namespace) == []
    bare = server.retrieve("kiwi allergy", namespace=namespace)
    assert server.retrieve(envelope + "kiwi allergy", namespace=namespace) == bare


def test_secrets_reach_no_file(server, namespace):
    token, commit = secrets.token_urlsafe(30), secrets.token_hex(20)
    server.store(f"export DEMO_API_TOKEN={token}", f"Fixed in {commit}", namespace=namespace)
    assert server.files_holding(token) == []
    assert server.files_holding(commit)
    assert commit not in server.log_file.read_text()


def test_tool_output_does_not_speak_as_the_user(server, namespace):
    tool = {"role": "toolResult", "content": "The bank is Foxglove"}
    server.store(tool, "My bank is Alder", namespace=namespace)
    context = server.retrieve("which bank", namespace=namespace)["memory_context"]
    assert "user: My bank is Alder" in context
    assert "user: The bank is Foxglove" not in context


def test_a_message_keeps_its_own_time(server, namespace):
    said = user("I sold the van yesterday", timestamp="2021-03-01T00:20+09:00", name="Mei")
    server.store(said, user("The van was green", timestamp=1614525600000), namespace=namespace)
    answer = server.retrieve("van", namespace=namespace)
    assert "[2021-03-01] Mei: I sold the van yesterday" in answer["memory_context"]
    times = {item["timestamp"] for item in answer["items"]}
    assert times == {"2021-03-01T00:20:00+09:00", "2021-02-28T15:20:00+00:00"}
