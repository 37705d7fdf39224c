"""Each page of the dashboard at 100,000 memories."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from baselines.speed.figures import Figure, p50, p95, side_by_side
from baselines.speed.lab import Lab
from baselines.speed.sections.tools import INTERACTIVE_MS, SIZE
from baselines.speed.server import Client, Server
from memory_server.errors import Unavailable

PATHS = {
    "Overview": "/",
    "Memories": "/ui/memories",
    "Memories, searched": "/ui/memories?q={question}",
    "Memories, searched by date": "/ui/memories?q={question}&since=1990-01-01",
    "Memories, a date that none has": "/ui/memories?until=1990-01-01",
    "Memories, pinned": "/ui/memories?status=pinned",
    "One memory": "/ui/memory?id={memory}",
    "Recall": "/ui/recall?q={question}",
    "Compare": "/ui/compare?q={question}",
    "Graph": "/ui/graph",
    "Graph around an entity": "/ui/graph?entity={entity}",
    "Graph of memories": "/ui/graph/memories",
    "Proposals": "/ui/review",
    "Contradictions": "/ui/review/contradictions",
    "Preferences": "/ui/review/preferences",
    "Jobs": "/ui/review/jobs",
    "Fleet": "/ui/fleet",
    "Audit log": "/ui/fleet/audit",
}


def prepare(lab: Lab) -> None:
    lab.prepare(lab.corpus(SIZE))


def measure(lab: Lab) -> Iterator[Figure]:
    corpus = lab.corpus(SIZE)
    with lab.scratch(corpus) as folder, Server(folder) as server:
        client = server.client
        for question in lab.questions[:20]:  # fills the log of recalls
            client.retrieve(question)
        ids = {
            "memory": client.call("/memories?limit=1")["items"][0]["id"],
            "entity": next((each["id"] for each in client.call("/api/v1/entities")), ""),
        }
        for name, path in PATHS.items():
            times = side_by_side({"ours": partial(_open, client, path, ids)}, lab.questions[:23])
            slow, detail = p95(times["ours"]), f"p50 {p50(times['ours']):.1f} ms"
            title = f"{name} at {corpus}, p95"
            yield Figure(title, slow, "ms", detail, "at most", INTERACTIVE_MS, samples=times)


def _open(client: Client, path: str, ids: dict[str, str], question: str) -> None:
    client.connection.request("GET", path.format(question=quote(question), **ids))
    response = client.connection.getresponse()
    response.read()
    if response.status != 200:
        raise Unavailable(f"{path} answered {response.status}")
