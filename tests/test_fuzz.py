"""Any label cell, and any model file with a right checksum, gives a result or one of our own errors."""

import copy
import csv
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polytag
from polytag import PolytagError, Predictor, Tagger, store
from polytag.data.label_names import label_descriptions
from polytag.describe import describe

PIECES = [
    *"[](){}<>'\",;|:\\ \t\n/?-.01【】、",
    "a",
    "b c",
    "é",
    "__label__",
    "None",
    "true",
    "np.str_(",
    "1e999",
    "(unknown)",
]
CELLS = st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=5)
ODD_VALUES = [None, -1, 0, 1, 10**12, 0.5, "", "x", [], [[]], [1], {}, True]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(CELLS, st.sampled_from(["labels", "corrected_labels"]), st.booleans())
def test_label_cells(folder, cells, column, as_json):
    rows = [{"text": f"This is text number {at}.", column: cell} for at, cell in enumerate(cells)]
    with (path := folder / ("a.jsonl" if as_json else "a.csv")).open("w", encoding="utf-8", newline="") as file:
        if as_json:
            file.write("\n".join(map(json.dumps, rows)))
        else:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    with suppress(PolytagError):
        read = polytag.read(path, text="text", labels=column)
        assert read.texts == [row["text"] for row in rows]
        assert all(name and name == name.strip() for row in read.labels for name in row)
    (folder / "names.txt").write_text("\n".join(cells), "utf-8")
    with suppress(PolytagError):
        assert all(label_descriptions(folder / "names.txt"))


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, inner in list(value.items() if isinstance(value, dict) else enumerate(value[:2])):
            yield from places(inner, (*path, step))


def altered(value, rng):
    if not isinstance(value, np.ndarray) or rng.random() < 0.2:
        return ODD_VALUES[rng.integers(len(ODD_VALUES))]
    shuffled = rng.integers(256, size=value.nbytes, dtype=np.uint8).view(value.dtype).reshape(value.shape)
    return [value[:-1], value[:0], value.ravel(), value.astype(np.float64), 0 * value, shuffled][rng.integers(6)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("model", "changes"), [("fast", {}), ("fast", {"index": "on"}), ("cc", {}), ("lp", {})])
def test_model_files(model, changes, tickets, folder, rounds=250):
    rules = {"implies": [["refund", "billing"]], "min_labels": 1}
    Tagger(model, rules=rules, settings=changes).fit(tickets.texts[:60], tickets.labels[:60]).save(folder / "m")
    whole, rng, refused = store.read(folder / "m"), np.random.default_rng(0), 0
    paths = list(places(whole))[1:]
    for _ in range(rounds):
        *steps, last = paths[rng.integers(len(paths))]
        forged = holder = copy.deepcopy(whole)
        for step in steps:
            holder = holder[step]
        holder[last] = altered(holder[last], rng)
        store.write(folder / "forged", forged)
        try:
            predictor = Predictor.load(folder / "forged")
            assert predictor.run(["refund please", ""], scores=True, confidence=True).sets.count == 2
            describe(predictor)
        except PolytagError:
            refused += 1
        except Exception as error:
            pytest.fail(f"{[*steps, last]} = {holder[last]!r}: {error!r}")
    assert refused > rounds / 3
