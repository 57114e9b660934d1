"""Where each label goes in a picture of the label tree."""

import heapq
from typing import Any

import numpy as np

from polytag.predictor import Predictor

_MOST_NODES = 60
_PART_NODES, _PART_DEPTH = 12, 4  # of each part, where the whole tree has too many
_COLUMN, _ROW, _MARGIN = 180, 22, 26


def drawn_tree(predictor: Predictor) -> dict[str, Any]:
    """Each part grows from the commonest label that is not yet shown, toward its commonest neighbours."""
    crf, counts = predictor.decisions.crf, np.array(predictor.record.label_counts)
    links: list[dict[int, float]] = [{} for _ in counts]
    for parent, child in crf.tree.edges():
        links[parent][child] = links[child][parent] = float(crf.coupling[child])
    most, deepest = (_PART_NODES, _PART_DEPTH) if len(counts) > _MOST_NODES else (_MOST_NODES, _MOST_NODES)
    children: dict[int, list[int]] = {}
    nodes: list[dict[str, Any]] = []
    rows = 0

    def grow(root: int) -> None:
        waiting, limit = [(0, root, -1, 0)], len(children) + most
        while waiting and len(children) < limit:
            _, label, above, depth = heapq.heappop(waiting)
            children[label] = []
            children.get(above, []).append(label)
            for other in links[label].keys() - children.keys() if depth < deepest else ():
                heapq.heappush(waiting, (-counts[other], other, label, depth + 1))

    def place(label: int, depth: int) -> dict[str, Any]:
        nonlocal rows
        below = [place(child, depth + 1) for child in children[label]]
        rows += not below
        x, y = _MARGIN + depth * _COLUMN, (below[0]["y"] + below[-1]["y"]) / 2 if below else rows * _ROW
        for child, node in zip(children[label], below, strict=True):
            node.update(above=(x, y), coupling=links[label][child])
        radius, more = (
            3 + 5 * float(counts[label] / max(1, counts.max())) ** 0.5,
            len(links[label]) - len(below) - (depth > 0),
        )
        nodes.append(
            {"name": predictor.labels[label], "x": x, "y": y, "above": None, "radius": round(radius, 1), "more": more}
        )
        return nodes[-1]

    for root in np.argsort(-counts, kind="stable").tolist():
        if root not in children and len(children) < _MOST_NODES:
            grow(root)
            place(root, 0)
            rows += 1
    width = max(node["x"] for node in nodes) + _COLUMN + _MARGIN
    return {"nodes": nodes, "width": width, "height": rows * _ROW, "hidden": len(counts) - len(nodes)}
