import pytest

from tests.server import assistant, user

SECRET = "Flam1ngo#Road"
CHATS = {
    "repeated": [user(f"my wifi password is {SECRET}"), assistant(f"Got it: `{SECRET}`.")],
    "twice in one": [user(f"my wifi password is {SECRET}.\n\n{'So. ' * 50}Is {SECRET} good?")],
    "asked for": [assistant("What is your router password?"), user(SECRET)],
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
