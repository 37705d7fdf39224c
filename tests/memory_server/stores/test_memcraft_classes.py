from tests.server import assistant, eventually

CLASS = """
import json
from pathlib import Path

from .base_memory import BaseMemory
from .spelling import shout


class Diary(BaseMemory):
    def __init__(self, data_dir, context_max_chars=0):
        self.file = Path(data_dir) / "diary.json"
        self.context_max_chars = context_max_chars
        self._load_memories()

    def _load_memories(self):
        self.documents = json.loads(self.file.read_text()) if self.file.exists() else []

    def _save_memories(self, **kwargs):
        self.file.write_text(json.dumps(self.documents))

    def store(self, conversation, metadata=None):
        text = shout(" ".join(self._default_extract_text(m) for m in conversation["messages"]))
        if not self._is_recent_duplicate(conversation["namespace"], text, "", []):
            row = {"namespace": conversation["namespace"], "summary": text}
            self.documents.append(row | metadata)
        self._save_memories()
        return {"stored": True}

    def retrieve(self, conversation, top_k=5, filters=None):
        query = self._default_extract_retrieve_query(conversation)
        rows = [row for row in self.documents if shout(query) in row["summary"]]
        return {"query": query, "memory_context": self._default_build_memory_context(rows)}

    def list_memories(self, limit=200, namespace=None):
        return [{**row, "of": self.stats()["total_documents"]} for row in self.documents]
"""


def test_a_class_written_for_memcraft_runs_from_its_folder(new_server):
    server = new_server(MEMORY_STORE_MODULE="diary")
    (server.folder / "memory").mkdir()
    (server.folder / "memory" / "diary.py").write_text(CLASS)
    (server.folder / "memory" / "spelling.py").write_text("shout = str.upper")
    server.start()
    stored = server.store("I keep bees", assistant("Lovely"), compress_prompt="Be brief")
    server.store("i keep bees", assistant("lovely"))

    server.restart()
    answer = server.retrieve("bees")
    assert answer["answered_by"] == "diary"
    assert "[1] score=0 summary=I KEEP BEES LOVELY" in answer["memory_context"]
    listed = server.call("GET", "/memories")
    assert listed["store_type"] == "Diary"
    assert [(row["compress_prompt"], row["of"]) for row in listed["raw_items"]] == [("Be brief", 1)]

    server.call("DELETE", f"/memories/{stored['ids'][0]}")
    eventually(lambda: server.health()["backlog"] == 0)
    assert server.call("GET", "/memories")["raw_items"][0]["summary"] == "LOVELY"
