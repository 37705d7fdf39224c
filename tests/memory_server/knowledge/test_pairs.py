import pytest
from sqlalchemy import func, select

from memory_server import knowledge
from memory_server.host import Host
from memory_server.ledger.tables import knowledge as tables
from memory_server.records import Memory
from memory_server.settings import Settings


@pytest.fixture
def host(tmp_path):
    host = Host(Settings.read({"MEMORY_DATA_DIR": str(tmp_path)}))
    yield host
    host.database.close()


@pytest.fixture
def pair(host):
    two = [Memory(content=f"Maya Lin lives in {city}") for city in ("Tartu", "Porto")]
    with host.ledger.write() as transaction:
        transaction.add(two)
        knowledge.record(transaction, two)
        assert knowledge.flag(transaction, *two, knowledge.judge(*two))
    return knowledge.flagged(host, [two[0].audience_id])[0]


def statuses(host):
    return [memory.status for _, memory in sorted(host.ledger.by_rows([1, 2, 3]).items())]


@pytest.mark.parametrize(
    ("resolution", "expected"),
    [
        ("keep_older", ["active", "outdated"]),
        ("keep_newer", ["outdated", "active"]),
        ("keep_both", ["active", "active"]),
        ("discard_both", ["outdated", "outdated"]),
        ("merge", ["outdated", "outdated", "active"]),
    ],
)
def test_a_resolution_changes_the_memories_and_is_remembered(host, pair, resolution, expected):
    with host.ledger.write() as transaction:
        knowledge.resolve(transaction, pair, resolution, "Maya Lin has two homes")
        assert not knowledge.flag(transaction, pair.older, pair.newer, pair.verdict)
    assert statuses(host) == expected
    assert knowledge.flagged(host, [pair.older.audience_id]) == []


def test_deleting_one_half_of_a_merge_brings_back_the_other(host, pair):
    with host.ledger.write() as transaction:
        knowledge.resolve(transaction, pair, "merge", "Maya Lin has two homes")
        transaction.delete(pair.older)
    assert statuses(host) == ["active"]


def test_a_purge_reinstates_what_was_replaced_and_leaves_no_row(host, pair):
    with host.ledger.write() as transaction:
        knowledge.resolve(transaction, pair, "keep_newer")
        transaction.purge([pair.newer.row])
    assert statuses(host) == ["active"]
    with host.ledger.write() as transaction:
        transaction.purge([pair.older.row])
    for table in (tables.mentions, tables.edges, tables.claims, tables.pairs, tables.supersessions):
        assert host.database.read(select(func.count()).select_from(table))[0][0] == 0


def test_linking_again_adds_nothing(host, pair):
    with host.ledger.write() as transaction:
        assert knowledge.link_entities(transaction, [pair.older, pair.newer]) == 0
