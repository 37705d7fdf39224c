import pytest

from tests.server import eventually


@pytest.fixture
def moves(ada):
    sarah = ada.declare("Sarah Chen")["id"]

    def move(city, agent=ada, predicate="lives_in", **fields):
        triple = {"subject_entity_id": sarah, "predicate": predicate, "object_value": city}
        return agent.write(f"Sarah Chen has her home in {city}", **triple, **fields)

    return move


def cities(agent, **fields):
    return {text.split()[-1] for text in agent.search("Sarah Chen home", **fields)}


def test_infers_only_what_the_caller_left_out(ada):
    text = "We decided to email ana@example.org. She agreed."
    inferred = ada.write(text)
    assert (inferred["memory_type"], inferred["title"]) == ("decision", text.partition(". ")[0])
    assert inferred["metadata"]["pii_types"] == ["email"]
    assert inferred["metadata"]["enrichment"]["mode"] == "rules"
    given = {"memory_type": "fact", "title": "Mine", "weight": 0.2}
    kept = ada.write(f"Important: {text}", metadata={"contains_pii": False}, **given)
    assert {name: kept[name] for name in given} == given
    assert kept["metadata"]["contains_pii"] is False


def test_a_guessed_date_hides_nothing(ada):
    memory = ada.write("The permit deadline was 30 March 2019")
    assert memory["metadata"]["dates"] == [{"start": "2019-03-30", "end": "2019-03-30"}]
    assert ada.search("permit deadline") == [memory["content"]]
    assert ada.search("permit deadline", valid_at="2001-01-01T00:00:00Z") == [memory["content"]]


def test_an_edit_leaves_nothing_of_the_old_text(ada):
    memory = ada.write("Omar Haddad works at Globex, omar@example.org")
    edited = ada.edit(memory, content="Omar Haddad works at Initech")
    assert edited["title"] == "Omar Haddad works at Initech"
    assert "pii_types" not in edited["metadata"]
    assert ada.entity("Globex") is None
    assert [each["to_entity_name"] for each in ada.entity("Omar Haddad")["relations"]] == [
        "Initech"
    ]
    ada.edit(memory, title="Employer")
    assert ada.edit(memory, content="Omar Haddad works at Hooli")["title"] == "Employer"


def test_a_new_value_outdates_the_old_one_which_valid_at_still_finds(ada, moves):
    old = moves("Tartu", ts_valid_start="2024-01-01T00:00:00Z")
    new = moves("Porto", ts_valid_start="2024-06-01T00:00:00Z")
    [replaced] = new["superseded_by"]
    assert (replaced["old_memory_id"], replaced["reason"]) == (old["id"], "rdf_conflict")
    assert (ada.read(old)["status"], ada.read(old)["supersedes_id"]) == ("outdated", new["id"])
    assert cities(ada) == {"Porto"}
    assert cities(ada, valid_at="2024-03-01T00:00:00Z") == {"Tartu"}

    moves("Lyon", ts_valid_start="2024-02-01T00:00:00Z")
    assert cities(ada) == {"Porto"}
    assert cities(ada, valid_at="2024-03-01T00:00:00Z") == {"Lyon"}
    assert cities(ada, valid_at="2024-01-15T00:00:00Z") == {"Tartu"}


def test_deleting_the_newer_memory_undoes_it(ada, moves):
    first, second, third = moves("Tartu", status="confirmed"), moves("Porto"), moves("Lyon")
    ada.delete(second)
    assert cities(ada) == {"Lyon"}
    assert ada.read(first)["supersedes_id"] == third["id"]
    ada.delete(third)
    assert cities(ada) == {"Tartu"}
    back = ada.read(first)
    assert (back["status"], back["supersedes_id"], back["ts_valid_end"]) == (
        "confirmed",
        None,
        None,
    )
    ada.restore(second)
    assert cities(ada) == {"Porto"}
    ada.restore(third)
    assert cities(ada) == {"Lyon"}


def test_a_corrected_triple_or_status_undoes_it(ada, moves):
    first, second = moves("Tartu"), moves("Porto")
    ada.edit(second, predicate="visited")
    assert cities(ada) == {"Tartu", "Porto"}
    ada.edit(second, predicate="livesIn")
    assert cities(ada) == {"Porto"}
    assert ada.edit(first, status="active")["ts_valid_end"] is None
    assert cities(ada) == {"Tartu", "Porto"}


def test_what_is_no_conflict_outdates_nothing(ada, moves):
    moves("Tartu")
    moves("Porto", predicate="owns_house_in")
    moves("Lyon", predicate="owns_house_in")
    moves("Oslo", ts_valid_start="2999-01-01T00:00:00Z")
    moves("Graz", ada.other("bob"), visibility="scope_agent")
    assert cities(ada) == {"Tartu", "Porto", "Lyon", "Oslo"}


def test_a_guess_flags_the_pair_and_keeps_both(ada):
    old, new = ada.write("Maya Lin lives in Tartu"), ada.write("Maya Lin moved to Porto")
    assert eventually(lambda: ada.read(old).get("conflicts_with")) == [new["id"]]
    assert len(ada.search("Maya Lin")) == 2
    ada.delete(new)
    assert not ada.read(old).get("conflicts_with")


def test_a_strong_write_refuses_a_repeat_but_not_another_number(ada):
    ada.write("The staging cluster has 4 nodes")
    repeat = {"content": "staging cluster has 4 nodes.", "write_mode": "strong"}
    assert ada.request("POST", "/memories", **repeat).status_code == 409
    assert ada.write("The staging cluster has 5 nodes", write_mode="strong")["status"] == "active"


def test_parts_of_a_long_memory_follow_it(server, ada, namespace):
    ada.headers |= server.key("--tenant", namespace)
    settings = {"chunking": {"auto_chunk_enabled": True}}
    server.call("PATCH", "/api/v1/settings", json=settings, headers=ada.headers)
    parent = ada.write(" ".join(f"Shelf {n} holds jars of pickled beets." for n in range(80)))

    def parts():
        listed = ada.call("GET", "/memories")["items"]
        return [each for each in listed if each["metadata"].get("parent_memory_id") == parent["id"]]

    assert len(parts()) == parent["metadata"]["child_count"] > 3
    ada.edit(parent, status="archived")
    assert {part["status"] for part in parts()} == {"archived"}
    ada.edit(parent, content="The shelves are empty")
    assert parts() == []
