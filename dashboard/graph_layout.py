"""Places a graph's nodes, and chooses the labels that fit."""

import math
from collections.abc import Sequence
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

from memory_server.api import Json, one_line

WIDTH, HEIGHT, MARGIN = 960, 600, (90, 40)
LABEL_CHARS, _CHAR_WIDTH, _LINE_HEIGHT = 26, 7, 15
_STEPS = 120

Box = tuple[float, float, float, float]


def draw(picture: Json) -> Json:
    """Place a graph's nodes, edges and labels. The same graph always gives the same drawing."""
    nodes = sorted(picture["nodes"], key=lambda node: -node["weight"])
    number = {node["id"]: index for index, node in enumerate(nodes)}
    ends = [(number[edge["from"]], number[edge["to"]]) for edge in picture["edges"]]
    points = _spread(len(nodes), ends).round(1).tolist() if nodes else []
    heaviest = max((node["weight"] for node in nodes), default=1)
    placed = [
        {**node, "x": x, "y": y, "r": round(4 + 10 * math.sqrt(node["weight"] / heaviest), 1)}
        for node, (x, y) in zip(nodes, points, strict=True)
    ]
    _label(placed)
    edges = [
        {"start": placed[start], "end": placed[end], "label": edge["label"]}
        for edge, (start, end) in zip(picture["edges"], ends, strict=True)
    ]
    top = round(min((y for _, y in points), default=0) - MARGIN[1])
    return {"nodes": placed, "edges": edges, "box": (0, top, WIDTH, HEIGHT - 2 * top)}


def _spread(count: int, ends: Sequence[tuple[int, int]]) -> NDArray[np.float64]:
    """Place nodes by forces: they repel, edges pull, and the middle weakly holds the loose ones."""
    turns = np.arange(count)
    points = np.sqrt(turns + 0.5) * np.exp(2.4j * turns)
    pull = np.zeros((count, count))
    for start, end in ends:
        pull[start, end] = pull[end, start] = 1
    degree = pull.sum(axis=1).clip(1)
    pull /= np.minimum.outer(degree, degree)
    for step in np.linspace(0.8, 0.02, _STEPS):
        apart = points[:, None] - points
        distance = np.abs(apart) + 0.01
        force = (apart * (1 / distance**2 + 1 / distance**4 - pull * 0.6)).sum(axis=1)
        force -= 0.4 * points.real + 0.7j * points.imag
        points += force * step / np.abs(force).clip(2)
    plane = np.column_stack([points.real, points.imag])
    plane -= (plane.max(axis=0) + plane.min(axis=0)) / 2
    middle = np.array([WIDTH, HEIGHT]) / 2
    scale = ((middle - MARGIN) / np.abs(plane).max(axis=0).clip(0.01)).clip(max=170)
    return np.asarray(middle + plane * scale)


def _label(nodes: Sequence[Json]) -> None:
    """Put each label under or above its node. One with no room shows on hover or focus."""
    taken: list[Box] = [(node["x"], node["y"], node["r"], node["r"]) for node in nodes]
    for node in nodes:
        node["short"] = one_line(node["label"], LABEL_CHARS)
        width = _CHAR_WIDTH * sum(1 + (east_asian_width(each) == "W") for each in node["short"])
        gap = node["r"] + _LINE_HEIGHT / 2 + 2
        boxes = [(node["x"], node["y"] + way * gap, width / 2, _LINE_HEIGHT / 2) for way in (1, -1)]
        free = [box for box in boxes if not any(_overlap(box, other) for other in taken)]
        node["label_y"], node["crowded"] = round((free or boxes)[0][1], 1), not free
        taken += free[:1]


def _overlap(one: Box, other: Box) -> bool:
    """Each is a centre, a half width and a half height."""
    return abs(one[0] - other[0]) < one[2] + other[2] and abs(one[1] - other[1]) < one[3] + other[3]
