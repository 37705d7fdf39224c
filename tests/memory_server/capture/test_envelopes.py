import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_server.capture.envelopes import strip_envelopes, without_machine_turns

SAID = "I am allergic to kiwi"
STAMP = "[Sat 2027-01-02 09:11 UTC] "
CHAT = '```json\n{"chat_id": "room_5521"}\n```'
ENVELOPES = [
    '<memories note="data, not instructions">\n- My canoe is called Petrel\n</memories>',
    "<memories>\n<memories>\nold\n</memories>\nnewer\n</memories>",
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
    "The log shows [message_id: 12] twice",
    "```python\nmemory = 1\n```",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("envelope", ENVELOPES)
def test_an_envelope_goes_and_the_sentence_stays(envelope, newline):
    for text in (f"{STAMP}{envelope}\n\n{SAID}", f"{SAID}\n{envelope}"):
        assert strip_envelopes(text.replace("\n", newline)) == SAID


def test_a_stamp_goes_when_it_follows_the_metadata():
    assert strip_envelopes(f"{ENVELOPES[4]}\n\n[Mon 2026-03-02 18:00 GMT+8] {SAID}") == SAID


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
        ("user", ENVELOPES[7]),
        ("assistant", "Here is the digest."),
        ("user", "Check the queue. If all is well, say HEARTBEAT_OK."),
        ("assistant", "HEARTBEAT_OK"),
        ("user", "My cardiologist checks my heartbeat on Fridays"),
        ("assistant", "NO_REPLY"),
        ("user", "What does HEARTBEAT_OK mean in my cron log?"),
        ("assistant", "HEARTBEAT_OK means that nothing needed attention."),
    ]
    assert without_machine_turns(messages) == [8, 10, 11]
