import json
import shutil
import socket

import numpy as np
import pytest

from memory_server.core.errors import SetupError
from memory_server.embedding import files
from memory_server.embedding.local import LocalModel
from tests.coding import Coder
from tests.mcp_client import over_stdio
from tests.server import Server, eventually, user

ENGLISH = "all-MiniLM-L6-v2"
ON = {"MEMORY_EMBEDDING_MULTILINGUAL": ""}  # the default, which other tests' servers turn off
NOTES = (
    "The nightly backup is written to an external drive",
    "We chose queues over polling for the shipping service",
    "My daughter is allergic to eggs",
)
SPANISH = ("Mi gata se llama Canela", "El mes que viene me mudo a Sevilla", "Tomo café con leche")
CHINESE = ("我的猫叫团子", "下个月我要搬到成都", "我每天早上喝豆浆")


@pytest.fixture(scope="module")
def downloaded():
    return files.locate(files.MULTILINGUAL)[0]


@pytest.fixture(scope="module")
def polyglot(tmp_path_factory, cached_model, downloaded):
    folder = tmp_path_factory.mktemp("polyglot")
    server = Server(folder, MEMORY_SHADOW_STORES="memoryos_memory", **ON).start()
    eventually(lambda: not server.health()["degraded"])
    yield server
    server.stop()


@pytest.fixture(scope="module")
def safetensors():
    from huggingface_hub import snapshot_download

    wanted = ["*.json", files.SAFETENSORS]
    return snapshot_download(f"sentence-transformers/{ENGLISH}", allow_patterns=wanted)


def tell(server, texts, **fields):
    for text in texts:
        server.store(user(text), session_id=text, **fields)


def first(server, query, **fields):
    return next(iter(server.found(query, **fields)), None)


def test_a_built_graph_agrees_with_the_published_export(safetensors, cached_model):
    text = "Ask Zdenka whether the ferry leaves at dawn"
    (built,), (published,) = (LocalModel(n, None).encode([text]) for n in (safetensors, ENGLISH))
    assert built.vector @ published.vector > 0.98
    inner = built.inner_vectors.ravel(), published.inner_vectors.ravel()
    assert np.corrcoef(*inner)[0, 1] > 0.98


def test_prefixes_are_as_the_model_says(tmp_path, cached_model):
    source, weights = files.locate(ENGLISH)
    (tmp_path / "model.onnx").symlink_to(weights)
    shutil.copy(source / files.TOKENIZER, tmp_path)
    prompts = {"query": "query: ", "document": "passage: "}
    (tmp_path / files.PROMPTS).write_text(json.dumps({"prompts": prompts}))
    model, plain = LocalModel(str(tmp_path), None), LocalModel(ENGLISH, None)
    found = model.encode_query("my dog"), *model.encode(["my dog"])
    for encoded, expected in zip(found, ["query: my dog", "passage: my dog"], strict=True):
        assert np.array_equal(encoded.vector, plain.encode([expected])[0].vector)
        assert [word for word in encoded.words if word] == ["my", "dog"]
    assert model.identity != plain.identity


@pytest.mark.parametrize(
    "kind, cause", [("mpnet", "no plain bert"), ("bert", "building its graph ended")]
)
def test_weights_that_cannot_be_built_are_refused(tmp_path, kind, cause):
    (tmp_path / files.CONFIG).write_text(json.dumps({"model_type": kind, "hidden_act": "gelu"}))
    (tmp_path / files.TOKENIZER).write_text("{}")
    (tmp_path / files.SAFETENSORS).write_text("cut short")
    with pytest.raises(SetupError, match=cause):
        files.locate(str(tmp_path))


def test_the_small_tokenizer_agrees_with_the_models_own(downloaded):
    from huggingface_hub import hf_hub_download

    from memory_server.embedding.tokens import HubTokenizer, XlmTokenizer

    own = HubTokenizer(hf_hub_download(files.MULTILINGUAL, files.TOKENIZER), 32)
    small = XlmTokenizer(downloaded / files.SENTENCEPIECE, 32)
    for text in (*CHINESE, *SPANISH, "Größe\nｈｅ 😀 \U000f0000", "मुझे एलर्जी है " * 20, ""):
        assert small.split(text)[0] == own.split(text)[0]


def test_a_mixed_history_answers_in_both_directions(polyglot, namespace):
    tell(polyglot, (*NOTES, *CHINESE), namespace=namespace)
    assert first(polyglot, "夜间备份保存在哪里", namespace=namespace) == NOTES[0]
    assert first(polyglot, "What is my cat called?", namespace=namespace) == CHINESE[0]
    assert files.MULTILINGUAL in polyglot.health()["embedding_models"]

    asked = {"namespace": namespace, "store": "memoryos_memory"}
    eventually(lambda: CHINESE[0] in (first(polyglot, "What is my cat called?", **asked) or ""))


def test_latin_script_counts_too(polyglot, namespace):
    tell(polyglot, SPANISH, namespace=namespace)
    assert first(polyglot, "Which city am I moving to?", namespace=namespace) == SPANISH[1]


@pytest.mark.parametrize(
    "query, answer",
    [("¿Dónde se guarda la copia de seguridad?", 0), ("Wogegen ist meine Tochter allergisch?", 2)],
)
def test_being_asked_in_another_language_is_enough(polyglot, namespace, query, answer):
    tell(polyglot, NOTES, namespace=namespace)
    polyglot.retrieve(query, namespace=namespace)
    eventually(lambda: not polyglot.health()["backlog"])
    assert first(polyglot, query, namespace=namespace) == NOTES[answer]


def test_a_project_and_the_users_own_memory_may_differ_in_model(polyglot, tmp_path):
    coder = Coder(polyglot, tmp_path)
    shop, rule = coder.repository("shop"), "以后这个项目一律用 pnpm，不要用 npm。"
    coder.store(None, *NOTES)
    coder.store(shop, rule, *CHINESE, session_id="one")
    coder.store(shop, "加一个购物车页面", session_id="two")
    coder.settle(shop)
    assert rule in coder.start(shop, "three").partition("How the last session ended")[0]
    with over_stdio(polyglot, "--tenant", coder.tenant, cwd=shop) as session:
        assert CHINESE[0] in session.recalled("What is my cat called?")
        assert NOTES[0] in session.recalled("where do the copies of our data go?")


def test_english_stays_on_its_model_and_a_choice_lasts(new_server, downloaded):
    server = new_server(**ON).start()
    scraps = ("they'll like that", "Jet lag. Frankfurt. Fix.", "Insure the bowls.", "ok\x00\x1b")
    tell(server, (*NOTES, *scraps))
    server.retrieve("reverse a string in python")
    assert server.health()["embedding_models"] == [ENGLISH]

    tell(server, CHINESE, namespace="other")
    assert server.health()["embedding_models"] == [ENGLISH, files.MULTILINGUAL]
    assert first(server, "where do the copies of our data go?") == NOTES[0]

    server.restart()
    eventually(lambda: first(server, "What is my cat called?", namespace="other") == CHINESE[0])

    server.restart(MEMORY_EMBEDDING_MULTILINGUAL="false")
    tell(server, ["My canoe is called Petrel"], namespace="other")
    assert server.health()["embedding_models"] == [ENGLISH]
    assert "Petrel" in first(server, "what did I name my boat?", namespace="other")


def test_a_named_model_is_kept(new_server):
    server = new_server(MEMORY_RETRIEVE_MODEL=ENGLISH, **ON).start()
    tell(server, CHINESE)
    health = server.health()
    assert health["embedding_models"] == [ENGLISH]
    assert "multilingual_embedder" not in health["degraded"]


@pytest.mark.parametrize("hangs", [True, False])
def test_search_works_while_the_model_cannot_be_had(new_server, tmp_path, hangs):
    english = files.locate(ENGLISH)[0].parents[1]
    (tmp_path / english.name).symlink_to(english)
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        hub |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0" if hangs else "1"}
        server = new_server(**hub, **ON).start()
        eventually(lambda: not server.health()["degraded"])
        tell(server, (*CHINESE, *NOTES))
        why = "loading" if hangs else "Cannot load"
        eventually(lambda: why in server.health()["degraded"]["multilingual_embedder"])
        assert first(server, "我什么时候搬到成都？") == CHINESE[1]
        assert first(server, "where do the copies of our data go?") == NOTES[0]
        assert server.health()["backlog"] == 0


def test_a_known_name_is_not_taken_for_general_knowledge(polyglot):
    note = "Eulalia Zubiri es la notaria, su tel es 655 120 987"
    tell(polyglot, (*SPANISH, note), namespace="names")
    eventually(lambda: first(polyglot, "what is my cat called?", namespace="names") == SPANISH[0])
    for asking in ("quien es", "a que se dedica", "como localizo a", "en que trabaja"):
        assert first(polyglot, f"{asking} eulalia zubiri", namespace="names") == note, asking
    assert first(polyglot, "quien es frida kahlo", namespace="names") is None
