from tests.tenants import Client

QUESTION = "Why do Friday deploys fail?"
INSIGHT = "Deploys on Friday fail because the backup holds a lock"


def test_an_insight_waits_for_review_and_goes_with_what_it_rests_on(server, namespace):
    agent = Client(server, namespace=namespace)
    facts = [agent.write("Deploys fail on Friday"), agent.write("Friday's backup locks a table")]
    skill = {"description": "Find out why deploys fail"}
    agent.tool("doc", op="write", collection="skills", doc_id="triage", data=skill)
    found = agent.tool("ponder", question=QUESTION)
    assert facts[0] in [each["id"] for each in found["memories"]]
    assert [each["doc_id"] for each in found["skills"]] == ["triage"]

    report = {"question": QUESTION, "insights": [{"content": INSIGHT, "memory_ids": facts}]}
    [waiting] = agent.tool("ponder", **report)["proposal_ids"]
    assert INSIGHT not in server.contents(namespace=namespace)
    [accepted] = agent.tool("review", op="accept", id=waiting)["memory_ids"]
    assert agent.read(accepted)["metadata"]["question"] == QUESTION
    assert agent.tool("ponder", **report)["already_decided"] == 1
    assert agent.attempt("manage", op="delete", memory_id=facts[1]).is_success
    assert INSIGHT not in server.contents(namespace=namespace)


def test_an_insight_cannot_carry_a_private_memory_to_others(server, namespace):
    agent = Client(server, namespace=namespace)
    cited = [
        agent.write("Pay day is the first"),
        agent.write("I earn ninety", visibility="scope_agent"),
    ]
    report = {"question": "Pay?", "insights": [{"content": INSIGHT, "memory_ids": cited}]}
    assert agent.refused("ponder", **report) == "INVALID_ARGUMENTS"
    assert agent.refused("ponder", agent_id="other", **report) == "NOT_FOUND"
    assert not agent.tool("review")["proposals"]
