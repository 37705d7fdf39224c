"""`/retrieve` while another client imports into the same namespace."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

from baselines.speed.figures import WARM_UP, Figure, milliseconds, p50, p95
from baselines.speed.lab import Lab
from baselines.speed.server import Client, Server

SIZE, IMPORTED = 100_000, 3000
PAUSE_SECONDS = 0.02  # back to back, quick replies would outnumber slow ones


def prepare(lab: Lab) -> None:
    lab.prepare(lab.corpus(SIZE))


def measure(lab: Lab) -> Iterator[Figure]:
    corpus, questions = lab.corpus(SIZE), cycle(lab.all_questions)
    messages = lab.messages(lab.scaled(IMPORTED), seed=1)
    with lab.scratch(corpus) as folder, Server(folder) as server, ThreadPoolExecutor(1) as pool:

        def ask() -> float:
            time.sleep(PAUSE_SECONDS)
            return milliseconds(server.client.retrieve, next(questions))

        idle = [ask() for _ in range(lab.scaled(200))][WARM_UP:]
        importer = Client(server.url)
        with closing(importer.connection):
            importing, busy = pool.submit(importer.store, messages), [ask()]
            while not importing.done():
                busy.append(ask())
            importing.result()
    yield Figure(
        f"/retrieve p95 while importing {len(messages):,} into {corpus}, against idle",
        p95(busy) / p95(idle),
        "x as long",
        f"{p95(busy):.1f} ms against {p95(idle):.1f} ms; p50 {p50(busy):.1f} ms, "
        f"slowest {max(busy):.0f} ms, of {len(busy)}",
        "at most",
        4,
        2,
        corpus.generated_vectors,
        {"idle": idle, "busy": busy},
    )
