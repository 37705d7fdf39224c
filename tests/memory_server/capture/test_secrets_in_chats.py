import pytest

from memory_server.api import Memdock
from tests.server import assistant, user

SECRET = "Flam1ngo#Road"
CHATS = {
    "repeated": [user(f"my wifi password is {SECRET}"), assistant(f"Got it: `{SECRET}`.")],
    "twice in one": [user(f"my wifi password is {SECRET}.\n\n{'So. ' * 50}Is {SECRET} good?")],
    "asked for": [assistant("What is your router password?"), user(SECRET)],
    "asked twice": [assistant("And the password?"), user(SECRET), assistant("Password again?")],
    "demanded": [assistant("请告诉我你的密码"), user(SECRET)],
    "both": [assistant("¿Cuál es tu contraseña?"), user(f"es {SECRET}"), assistant(f"{SECRET} ✓")],
}


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("kind", CHATS)
def test_a_secret_that_another_message_gives_away_is_redacted(server, namespace, kind, together):
    chat = [user("Hello, I need help with my network"), *CHATS[kind]]
    for messages in [chat] if together else [[message] for message in chat]:
        server.store(*messages, namespace=namespace, session_id="s")
    expected = [message["content"].replace(SECRET, "[REDACTED]") for message in chat]
    assert server.contents(namespace=namespace) == expected
    assert not server.store(*chat, namespace=namespace, session_id="s")["stored"]
    server.store(chat[-1], namespace=namespace, session_id="s")
    assert SECRET not in str(server.contents(namespace=namespace))


@pytest.mark.parametrize(
    "chat",
    [
        [assistant("Which password manager do you use?"), user("Bitwarden")],
        [assistant("Which host is the password for?"), user("web01")],
        [assistant("What error do you get after the password?"), user("0x80070005")],
        [assistant("Für welches Gerät brauchst du das Passwort?"), user("Galaxy24Ultra")],
        [assistant("What is your password policy?"), user("min12chars+MFA")],
        [assistant("To reset your password, I need your username."), user("jsmith1987")],
        [assistant("Password saved. What's the network's name?"), user("FRITZ!Box7590")],
        [
            assistant("I rotated the API key."),
            user("revert 9fceb02d0ae598e95dc970b74767f19372d61af8"),
        ],
        [assistant("What is your gamer tag?"), user("Rufus2014")],
        [user("POSTGRES_PASSWORD=postgres"), assistant("Restart postgres now.")],
    ],
)
def test_other_answers_and_plain_words_stay(server, namespace, chat):
    server.store(*chat, namespace=namespace)
    assert server.contents(namespace=namespace)[-1] == chat[-1]["content"]


def test_what_was_said_before_or_in_another_session_is_left_alone(server, namespace):
    chat = [user("Rufus2014"), assistant("Who is that?"), user("my password is Rufus2014")]
    for _ in range(2):
        server.store(*chat, namespace=namespace, session_id="one")
    server.store("Call me Rufus2014", namespace=namespace, session_id="two")
    said = ["Rufus2014", "Who is that?", "my password is [REDACTED]", "Call me Rufus2014"]
    assert server.contents(namespace=namespace) == said


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("purged", [True, False])
def test_a_part_that_is_resent_after_a_restart_brings_no_secret(
    tmp_path, cached_model, with_ids, purged
):
    told = f"my wifi password is {SECRET}, and the old password was Tulip$Garden88"
    texts = [told, "Saved.", "And the TV?", f"Type {SECRET} or Tulip$Garden88 there."]
    chat = [
        (user, assistant)[at % 2](text, id=f"m{at}" if with_ids else None)
        for at, text in enumerate([*texts, "Thanks a lot", "You are welcome."])
    ]
    with Memdock(tmp_path) as memdock:
        ids = memdock.store(chat[:4], session_id="s")["ids"]
        if purged:
            memdock.purge(ids=ids[3:])
    with Memdock(tmp_path) as memdock:
        assert memdock.store(chat[2:], session_id="s")["stored_count"] == 2
        assert SECRET not in str(memdock.list_memories())


def test_another_odd_word_is_no_resend_of_a_secret(server, namespace):
    server.store("Hi there", assistant("What is the wifi password?"), namespace=namespace)
    for answer in (SECRET, "RT-AX88U"):
        server.store(answer, assistant("Got it."), namespace=namespace)
    assert server.contents(namespace=namespace)[2:] == [
        "[REDACTED]",
        "Got it.",
        "RT-AX88U",
        "Got it.",
    ]
