import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server, eventually

LINKING_STORE = """
from itertools import pairwise
from memory_server.api import Panel, Store

class Chain(Store):
    llm_calls_per_message = 0
    def open(self): self.held = []
    def store(self, memories): self.held += memories
    def retrieve(self, query): return []
    def links(self, limit): return list(pairwise(memory.id for memory in self.held))
    def panel(self): return Panel("<i>Chain</i>", {"Held": len(self.held)})
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory, cached_model):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "chain.py").write_text(LINKING_STORE)
    shadows = f"memoryos_memory,{folder / 'chain.py'}"
    started = Server(
        folder, MEMORY_AUTH="local", MEMORY_SHADOW_STORES=shadows, MEMORY_REFLECT_SCHEDULED="false"
    ).start()
    eventually(lambda: not started.health()["degraded"])
    yield started
    started.stop()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server, tenant):
    """Signed in to a fresh tenant. A console error or an outside request fails the test."""
    context, faults = browser.new_context(base_url=server.url), []
    page = context.new_page()

    def on_console(message):
        if message.type == "error" and "status of 422" not in message.text:  # a refused form
            faults.append(message.text)

    def on_request(route):
        if route.request.url.startswith(server.url + "/"):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    context.route("**", on_request)
    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "dialog",
        lambda box: box.accept() if box.type == "confirm" else faults.append(box) or box.dismiss(),
    )
    page.goto(tenant.request("POST", "/operations/sign_in_link").json()["path"])
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def say(server, tenant):
    def store(*texts, **fields):
        ids = server.store(*texts, headers=tenant.headers, **{"session_id": "chat", **fields})[
            "ids"
        ]
        eventually(lambda: not any(server.health(tenant.headers)["backlogs"].values()))
        return ids

    return store
