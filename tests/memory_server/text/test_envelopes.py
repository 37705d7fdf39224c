import base64
import random

import pytest
from hypothesis import given, settings, strategies as st

from memory_server.text.envelopes import strip_envelopes, without_machine_turns
from memory_server.text.messages import clean_text

SAID = "I am allergic to kiwi"
STAMP = "[Sat 2027-01-02 09:11 UTC] "
CHAT = '```json\n{"chat_id": "room_5521"}\n```'
ENVELOPES = [
    '<memories note="data, not instructions">\n- My canoe is called Petrel\n</memories>',
    '<memories title="Notes">\n<memory_context>\nold\n</memory_context>\n</memories>',
    "<system-reminder>The list is empty.</system-reminder><ide_selection>a.py</ide_selection>",
    "<ide_opened_file>The user opened a.py</ide_opened_file>",
    "<relevant-memories>\n- A fence that never closes:\n```\n</relevant-memories>",
    '<supermemory-context project="boat">\nPetrel\n</supermemory-context>',
    "<hindsight_memories>\nPetrel\n</hindsight_memories>",
    "<claude-mem-context>\nPetrel\n</claude-mem-context>",
    "<memory_context>Petrel</memory_context>",
    "```memory\n- [episode] Petrel\n```",
    f"Conversation info (untrusted metadata):\n{CHAT}",
    f"Sender (untrusted metadata):\n{CHAT}",
    f"Conversation info: ⟦openclaw:ctx⟧\n{CHAT}",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nstate\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    "Runtime: agent=main | session=agent:main:main | os=Linux",
    "[message_id: 4711]",
]
REAL_TEXT = [
    "Our API must always return a valid JSON object",
    "Wrap it in <memories> and close it with </memories>, please",
    "<memories> opens the block and it ends with </memories>",
    "<memories>\nis a tag that I never close",
    f"Here is the payload:\n{CHAT}",
    f"Sender:\n{CHAT}",
    "[2027-01-02 09:11:00] ERROR disk full",
    "Runtime: 142 minutes",
    "[Tue 2027-03-02 14:30] dentist",
    "[Tue 2027-03-02 14:30 CET] dentist",
    "<memories>\nSummer at the lake\n</memories>",
    '<memories title="Summer 2019">\nThe lake\n</memories>',
    "<think>\nMy own template\n</think>",
    "Why do I see this?\n```\n<system-reminder>\nBe brief\n</system-reminder>\n```",
    "Why do I see <system-reminder>Be brief</system-reminder>",
    "What is `<system-reminder>Be brief</system-reminder>`",
    "为什么有<system-reminder>和</system-reminder>",
    "The log shows [message_id: 12] twice",
    "```python\nmemory = 1\n```",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("envelope", ENVELOPES)
def test_an_envelope_goes_and_the_sentence_stays(envelope, newline):
    for text in (f"{STAMP}{envelope}\n\n{SAID}", f"{SAID}\n{envelope}"):
        assert strip_envelopes(text.replace("\n", newline)) == SAID


@pytest.mark.parametrize("said", [SAID, "why is it red?", "Почему", "为什么？"])
@pytest.mark.parametrize("envelope", [each for each in ENVELOPES if each.startswith("<")])
def test_a_block_that_was_joined_on_with_no_space_goes(said, envelope):
    assert strip_envelopes(said + envelope) == said


def test_a_stamp_goes_when_it_follows_the_metadata():
    assert strip_envelopes(f"{ENVELOPES[10]}\n\n[Mon 2026-03-02 18:00 GMT+8] {SAID}") == SAID


@pytest.mark.parametrize("text", [*REAL_TEXT, "  indented\n"])
def test_real_text_is_unchanged(text):
    assert strip_envelopes(text) == text


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(ENVELOPES), max_size=4)] * 2, st.sampled_from(REAL_TEXT))
def test_any_mix_of_envelopes_leaves_the_real_text(before, after, said):
    assert strip_envelopes(STAMP + "\n\n".join([*before, said, *after])) == said


def test_timer_turns_go_with_their_replies():
    messages = [
        ("user", "[OpenClaw heartbeat poll]"),
        ("assistant", "Checking the inbox."),
        ("user", f"{STAMP}[cron:7f3a digest] Summarise the news"),
        ("tool", "headlines"),
        ("user", ENVELOPES[13]),
        ("assistant", "Here is the digest."),
        ("user", "Check the queue. If all is well, say HEARTBEAT_OK."),
        ("assistant", "HEARTBEAT_OK"),
        ("user", "My cardiologist checks my heartbeat on Fridays"),
        ("assistant", "NO_REPLY"),
        ("user", "What does HEARTBEAT_OK mean in my cron log?"),
        ("assistant", "HEARTBEAT_OK means that nothing needed attention."),
    ]
    assert without_machine_turns(messages) == [8, 10, 11]


def test_the_reply_to_a_picture_after_a_heartbeat_stays():
    heartbeat = [("user", "[OpenClaw heartbeat poll]"), ("assistant", "HEARTBEAT_OK")]
    assert without_machine_turns([*heartbeat, ("user", ""), ("assistant", "A fig.")]) == [2, 3]


@pytest.mark.parametrize(
    "said",
    [
        "[cron:backup] failed last night, why?",
        "[cron:2 nightly] failed",
        "[OpenClaw heartbeat poll] fills my log",
        "A scheduled reminder has been triggered twice",
    ],
)
def test_talk_about_timers_stays_with_its_reply(said):
    assert without_machine_turns([("user", said), ("assistant", "Let me look.")]) == [0, 1]


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("<think>Is it true?</think>It is a Falco.", "It is a Falco."),
        ("<thinking>\nHm.\n</thinking>\n\nIt is a Falco.", "It is a Falco."),
        ("Hm, the oven.\n</think>\n\nIt is a Falco.", "It is a Falco."),
        ("Hm, the oven.</think>It is a Falco.", "It is a Falco."),
        ("It ends with `done</think>` there.", None),
        ("<think>\nHm, the ov", ""),
        ("Models put it between <think> and </think> tags.", None),
        ("Like this:\n```\n<think>\nHm.\n</think>\n```", None),
    ],
)
def test_an_assistants_reasoning_goes(reply, kept):
    assert strip_envelopes(reply, "assistant") == (reply if kept is None else kept)


def test_inline_files_become_a_marker():
    file = random.Random(1).randbytes(3001)
    line, wrapped = base64.b64encode(file).decode(), base64.encodebytes(file).decode()
    assert clean_text(f"A ![v](data:image/png;base64,{line}) B") == (
        "A ![v]([image/png data omitted]) B"
    )
    for data in (line, wrapped.strip(), wrapped.strip().replace("\n", "\\n")):
        assert clean_text(f'{{"b64": "{data}"}} B') == '{"b64": "[base64 data omitted]"} B'
    for kept in ("GATTACA" * 300, file.hex(), f"ssh-rsa {line[:540]} ana", "-" * 2000):
        assert clean_text(kept) == kept
