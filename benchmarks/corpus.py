"""The benchmarks' data sets and scoring. Scores come from scikit-learn, never from polytag's own metrics."""

import argparse
import gzip
import json
import platform
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

SEVEN = ["goemotions", "arxiv_cs", "cooking_se", "jigsaw_toxic", "valueeval", "medweb_ja", "nlupp_banking"]


class Part(NamedTuple):
    texts: list
    labels: list


class Corpus:
    """A folder of train, dev and test files: gzipped JSON Lines of {"text": ..., "labels": [...]}."""

    def __init__(self, folder):
        self.folder = folder
        self.use(*(_read(folder / f"{part}.jsonl.gz") for part in ("train", "dev", "test")))

    def use(self, train, dev, test):
        self.train, self.dev, self.test = train, dev, test
        self.binarizer = MultiLabelBinarizer().fit(self.train.labels + self.dev.labels + self.test.labels)

    def parts(self):
        return self.train, self.dev, self.test

    def matrix(self, labels):
        return self.binarizer.transform(labels)

    def score(self, metric, predicted):
        """In percent, on the test rows. `predicted` is lists of labels, or a matrix."""
        predicted = predicted if isinstance(predicted, np.ndarray) else self.matrix(predicted)
        return 100 * score(metric, self.matrix(self.test.labels), predicted)


def score(metric, true, predicted):
    if metric == "exact-match":
        return accuracy_score(true, predicted)
    return f1_score(true, predicted, average=metric.removesuffix("-f1"), zero_division=0)


def _read(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return Part([row["text"] for row in rows], [row["labels"] for row in rows])


def arguments(description, sets):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds one folder for each data set")
    parser.add_argument("--sets", nargs="+", default=sets)
    return parser


def print_table(title, columns, rows):
    """As Markdown. `rows` maps a name to its cells."""
    print(f"\n{title} ({platform.machine()}, Python {platform.python_version()})\n")
    for cells in (
        ["", *columns],
        ["---"] * (len(columns) + 1),
        *([name, *cells] for name, cells in rows.items()),
    ):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")
