"""A person who saves or moves a file while the mirror is in the middle of a pass."""

import pytest

from memory_server.core.records import Memory
from memory_server.ledger.rows import LIVE, select_memories
from plugin_bridge.mirror import to_files
from plugin_bridge.mirror.mirror import Mirror
from plugin_bridge.mirror.settings import MirrorSettings
from tests.server import Server


class Desk:
    """A mirror with one memory, whose passes the test runs itself."""

    def __init__(self, home):
        self.folder, self.ledger = home / "mirror", Server(home).ledger()
        self.mirror = Mirror(self.ledger, MirrorSettings(dir=self.folder))
        with self.ledger.write() as transaction:
            transaction.add([Memory(content="The alarm word is plover", source="tool")])
        self.mirror.reconcile()

    @property
    def memory(self):
        [memory] = self.ledger.find(select_memories(LIVE))
        return memory

    @property
    def file(self):
        [file] = self.folder.glob("*.md")
        return file

    def save(self, old, new):
        self.file.write_text(self.file.read_text().replace(old, new))

    def update(self, **fields):
        with self.ledger.write() as transaction:
            transaction.update(self.memory, "edit", **fields)


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.ledger.database.close()


@pytest.fixture
def pass_with(desk, monkeypatch):
    """Run a pass in which a person acts just after the mirror has found the file unchanged."""

    def run(act):
        is_outdated = to_files.is_outdated

        def interrupted(name, entry):
            act()
            return is_outdated(name, entry)

        with monkeypatch.context() as patch:
            patch.setattr(to_files, "is_outdated", interrupted)
            desk.mirror.reconcile()

    return run


def test_a_save_during_the_rename_for_the_save_before_it_is_kept(desk, pass_with):
    desk.save("plover", "curlew")
    pass_with(lambda: desk.save("curlew", "sanderling"))
    desk.mirror.reconcile()
    assert desk.memory.content == "The alarm word is sanderling"
    assert desk.file.name.startswith("the-alarm-word-is-sanderling-")


def test_a_save_just_before_a_write_is_merged_with_it(desk, pass_with):
    desk.update(weight=0.9)
    pass_with(lambda: desk.save("plover", "plover, twice"))
    desk.mirror.reconcile()
    assert (desk.memory.content, desk.memory.weight) == ("The alarm word is plover, twice", 0.9)
    assert "weight: 0.9" in desk.file.read_text()


def test_a_file_moved_during_its_rename_stays_where_it_was_put(desk, pass_with):
    desk.update(content="The alarm word is curlew")
    pass_with(lambda: desk.file.rename(desk.folder / "alarm.md"))
    desk.mirror.reconcile()
    assert desk.file.name == "alarm.md" and "curlew" in desk.file.read_text()


def test_a_move_that_the_watcher_has_yet_to_report_makes_no_copy(desk):
    before = desk.file
    before.rename(desk.folder / "alarm.md")
    desk.update(weight=0.9)
    desk.mirror.reconcile([])
    desk.mirror.reconcile([before.name, "alarm.md"])
    assert desk.file.name == "alarm.md" and "weight: 0.9" in desk.file.read_text()


def test_a_move_whose_old_name_is_reported_first_makes_no_copy(desk):
    before = desk.file
    before.rename(desk.folder / "alarm.md")
    desk.mirror.reconcile([before.name])
    desk.mirror.reconcile(["alarm.md"])
    assert desk.file.name == "alarm.md"
