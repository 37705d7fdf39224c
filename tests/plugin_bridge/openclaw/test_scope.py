import pytest

from plugin_bridge.openclaw.options import Policy
from plugin_bridge.openclaw.scope import Origin, scope_of

POLICY = Policy(owners=["telegram:1001", "Slack:U7", "http:alice"])


def scope(session, channel=None, sender=None, chat=None, policy=POLICY, agent="main", **more):
    key = f"agent:{agent}:{session}"
    origin = Origin(session_key=key, channel=channel, sender_id=sender, chat_id=chat, **more)
    return scope_of(origin, policy)


@pytest.mark.parametrize(
    "origin",
    [
        ("main",),
        ("main", "webchat", "cli"),
        ("dashboard:7f3", "webchat"),
        ("explicit:notes",),
        ("main", "telegram", "1001", "1001"),
        ("telegram:direct:1001", "telegram", "1001"),
        ("telegram:bot2:direct:1001", "telegram", "1001"),
        ("direct:linked-name", "telegram", "1001"),
        ("slack:direct:u7:thread:17.2", "slack", "U7", "D99"),
        ("openai-user:alice", "webchat"),
    ],
)
def test_the_owner_has_one_memory(origin):
    assert scope(*origin).namespace == "default"


@pytest.mark.parametrize(
    ("origin", "namespace"),
    [
        (("main", "telegram", "1002", "1002"), "user:telegram:1002"),
        (("telegram:direct:1002", "telegram", "1002"), "user:telegram:1002"),
        (("telegram:direct:1002", "webchat"), "user:telegram:1002"),
        (("discord:direct:1001", "discord", "1001"), "user:discord:1001"),
        (("main", "webchat", "gateway-client"), "user:webchat:gateway-client"),
        (("openai-user:1001", "webchat"), "user:http:1001"),
        (("openai-user:telegram:direct:1001", "webchat"), "user:http:telegram:direct:1001"),
        (("openresponses-user:../a b", "webchat"), "user:http:..%2Fa%20b"),
        (("an-apps-own-key", "webchat"), "session:an-apps-own-key"),
        (("cron:7:run:1",), "cron:7"),
        (("telegram:group:-5", "telegram", "1001", "-5"), "group:telegram:-5"),
        (("telegram:group:-5:topic:9", "telegram", "1002"), "group:telegram:-5"),
        (("telegram:group:-5", "webchat"), "group:telegram:-5"),
        (("main", "telegram", "1001", "telegram:group:-5"), "group:telegram:-5"),
        (("matrix:channel:!a:b.org", "matrix", "@c:b.org"), "group:matrix:!a:b.org"),
        (("discord:channel:8:direct:1001", "telegram", "1001"), "group:discord:8:direct:1001"),
    ],
)
def test_everyone_else_has_their_own(origin, namespace):
    assert scope(*origin).namespace == f"default/{namespace}"


@pytest.mark.parametrize(
    "origin",
    [
        ("dashboard:incognito-4", "webchat"),
        ("memdock-llm:7f3", "webchat"),
        ("subagent:7f3",),
        ("openai:7f3", "webchat"),
        ("main", "telegram"),
    ],
)
def test_some_sessions_have_no_memory(origin):
    assert scope(*origin) is None


def test_a_missing_session_and_an_excluded_agent_have_none():
    assert scope_of(Origin(), POLICY) is None
    assert scope("main", agent="memory-compressor") is None


def test_agents_share_only_when_told():
    assert scope("main", agent="work").namespace == "default/agent:work"
    for shared in (["Work"], ["*"]):
        assert (
            scope("main", agent="work", policy=Policy(shared_agents=shared)).namespace == "default"
        )


def test_only_people_are_stored():
    assert scope("main", trigger="user").by_person
    assert not scope("main", trigger="heartbeat").by_person
    assert not scope("main", trigger="user", provenance="inter_session").by_person
    assert not scope("cron:7:run:1").by_person


def test_long_names_stay_apart():
    one, other = (scope(f"openai-user:{'é' * 400}{end}").namespace for end in "ab")
    assert one != other and len(one) <= 512
