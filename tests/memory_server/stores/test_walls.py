"""What a store does in one namespace reaches no other."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memory_server.access import OWNER
from memory_server.authoring.checks import check_store
from memory_server.core.settings import Settings
from memory_server.host import Host
from tests.server import eventually

SKETCH = """
from pathlib import Path

from memory_server.api import Hit, Store

FILE, in_module = Path(__file__).with_name("notes.txt"), []
FILE.touch()


class Sketch(Store):
    on_class = []

    def open(self):
        self.own, self.loaded = [], FILE.read_text().splitlines()

    def store(self, memories):
        self.last = memories[-1].id
        for memory in memories:
            {keep}

    def retrieve(self, query):
        return {answer}
"""
SHARING = {
    "a list on the class": ("self.on_class.append(memory.content)", "self.on_class"),
    "the first few, in capitals": (
        "in_module.append(memory.content.upper())",
        "[Hit(' '.join(in_module[:4]))]",
    ),
    "under an id of its own": (
        "in_module.append(memory.content)",
        "[Hit(text, [self.last]) for text in in_module]",
    ),
    "a file that is read on opening": (
        "self.loaded.append(memory.content); FILE.write_text('\\n'.join(self.loaded))",
        "self.loaded",
    ),
}


def settings_for(folder, keep, answer):
    (folder / "sketch.py").write_text(SKETCH.format(keep=keep, answer=answer))
    variables = {"MEMORY_DATA_DIR": folder / "data", "MEMORY_STORE_MODULE": folder / "sketch.py"}
    return Settings.read({name: str(value) for name, value in variables.items()})


def tell_two_and_ask(host):
    for namespace, text in (("ann", "My safe is behind the clock"), ("bob", "My safe is empty")):
        values = {"namespace": namespace, "messages": [{"content": text}], "wait": True}
        host.run("store", OWNER, values)
    return host.run("retrieve", OWNER, {"namespace": "bob", "query": "my safe"})


@pytest.mark.parametrize("kind", SHARING)
def test_a_class_that_shares_state_is_not_used(tmp_path, cached_model, kind):
    with Host(settings_for(tmp_path, *SHARING[kind])) as host:
        answer = tell_two_and_ask(host)
        assert [item["content"] for item in answer["items"]] == ["My safe is empty"]
        assert "share state" in answer["fallback_reason"]
        assert "share state" in host.run("health", OWNER, {})["degraded"]["sketch"]


@pytest.mark.parametrize("kind", SHARING)
def test_check_catches_a_class_that_shares_state(tmp_path, cached_model, kind):
    with closing(check_store(settings_for(tmp_path, *SHARING[kind]))) as outcomes:
        isolation = next(each for each in outcomes if each.check == "isolation")
    assert "reached another's instance" in isolation.problem


def test_a_leak_that_the_trial_cannot_see_is_not_served(tmp_path, cached_model):
    keep = "'safe' in memory.content and in_module.append(memory.content.upper())"
    with Host(settings_for(tmp_path, keep, "['Notes: ' + '; '.join(in_module)]")) as host:
        answer = tell_two_and_ask(host)
    assert [item["content"] for item in answer["items"]] == ["My safe is empty"]
    assert "said elsewhere" in answer["fallback_reason"]


def test_nor_is_a_part_of_a_message_that_a_choosy_class_shares(tmp_path, cached_model):
    keep = "self.on_class += memory.content.split('My safe ')[1:]"
    settings = settings_for(tmp_path, keep, "self.on_class")
    with Host(settings) as host:
        said = [{"content": "Hello and good morning. My safe opens with my mother's birthday"}]
        host.run("store", OWNER, {"namespace": "ann", "messages": said, "wait": True})
        host.run("store", OWNER, {"namespace": "bob", "messages": [{"content": "I like tea"}]})
        answer = host.run("retrieve", OWNER, {"namespace": "bob", "query": "my safe"})
    assert "birthday" not in str(answer) and "said elsewhere" in answer["fallback_reason"]
    with closing(check_store(settings)) as outcomes:
        assert "cannot be tried" in next(o for o in outcomes if o.check == "isolation").problem


def test_words_that_two_namespaces_both_said_are_served(tmp_path, cached_model):
    with Host(settings_for(tmp_path, "self.own.append(memory.content)", "self.own")) as host:
        said = "Like Ann, I say: my safe is behind the clock!"
        host.run("store", OWNER, {"namespace": "bob", "messages": [{"content": said}]})
        answer = tell_two_and_ask(host)
    assert answer["answered_by"] == "sketch" and answer["items"][0]["content"] == said


def test_a_class_that_gives_no_ids_and_repeats_the_query_is_used(tmp_path, cached_model):
    settings = settings_for(tmp_path, "self.own.append(memory.content)", "[*self.own, query.text]")
    with Host(settings) as host:
        answer = tell_two_and_ask(host)
    assert answer["answered_by"] == "sketch"
    assert [item["content"] for item in answer["items"]] == ["My safe is empty", "my safe"]


TARPIT = """
import time
from pathlib import Path

from memory_server.api import Hit, Store


def hang():
    while not Path("release").exists():
        time.sleep(0.2)


class Tarpit(Store):
    def __init__(self, context):
        super().__init__(context)
        self.notes = []
        if context.namespace == "opening":
            hang()

    def store(self, memories):
        if "tarpit" in memories[0].content:
            hang()
            self.data_dir.mkdir(parents=True, exist_ok=True)
            (self.data_dir / "late").write_text(memories[0].content)
            Path("woke").touch()
        self.notes += memories

    def retrieve(self, query):
        if query.text == "tarpit":
            hang()
        return [Hit(note.content, [note.id]) for note in self.notes]
"""
HUNG = ["opening", *(f"storing-{number}" for number in range(5))]


@pytest.fixture
def hung(new_server):
    """Each call would hang for the default ten minutes, with a client waiting for it."""
    server = new_server(MEMORY_STORE_MODULE="tarpit.py", MEMORY_RETRIEVE_TIMEOUT_SECONDS="2")
    (server.folder / "tarpit.py").write_text(TARPIT)
    server.start().store("A quiet note", namespace="asking")
    with ThreadPoolExecutor(10) as pool:
        for name in HUNG:
            pool.submit(server.store, f"The tarpit of {name}", namespace=name)
        pool.submit(server.retrieve, "tarpit", namespace="asking", fallback=False)
        try:
            names = ", ".join(["asking", *HUNG])
            eventually(lambda: names in server.health()["degraded"].get("tarpit", ""))
            yield server
        finally:
            server.kill()


def test_hung_namespaces_hold_up_no_other_and_no_purge(hung):
    stored = hung.store("The heron nests by the mill", namespace="healthy")
    assert stored["indexed"]
    assert hung.retrieve("heron", namespace="healthy")["answered_by"] == "tarpit"
    hung.call("POST", "/purge", json={"namespace": "healthy", "ids": stored["ids"]})
    for name in ("asking", *HUNG[:2]):
        hung.call("POST", "/purge", json={"namespace": name, "everything": True})
    assert hung.store("Dry land again", namespace=HUNG[1])["indexed"]

    (hung.folder / "release").touch()
    eventually(lambda: (hung.folder / "woke").exists() and not hung.health()["backlog"])
    eventually(lambda: len(list(hung.data_dir.glob("stores/*/*/*/late"))) == len(HUNG) - 2)
    assert not hung.files_holding(f"tarpit of {HUNG[1]}")


def test_hung_namespaces_do_not_keep_the_server_from_stopping(hung):
    hung.process.terminate()
    assert hung.process.wait(30) == 0
