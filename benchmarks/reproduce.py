"""Both papers' experiments. Each finished run is kept in --results, so the command can be cut off and repeated.

By default it runs every experiment on its stand-in data. For the originals, name one experiment and its folder:
    python benchmarks/reproduce.py DATA --only models --sets aapd --set preset=paper
"""

import json
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpus import Corpus, Part, arguments, print_table
from measuring import keep
from scipy.optimize import brentq
from sklearn import metrics

from polytag import Tagger
from polytag.models.presets import PRESETS

NINE = ["br", "cc", "lp:min_rows=5", "cnn", "cnn-rnn", "s2s", "sgm", "mdc", "hseq"]
ATTENTION = {
    "MDC": {kind: f"mdc:attention={kind}" for kind in ("none", "dot", "additive")} | {"hybrid": "mdc"},
    "hseq": {kind: f"hseq:attention={kind}" for kind in ("none", "dot")}
    | {"additive": "hseq", "hybrid": "hseq:attention=hybrid"},
}
ABLATIONS = {
    "attention": "hseq:attention=none",
    "convolution": "hseq:convolution=off",
    "self-attention": "hseq:self_attention=off",
    "hierarchical decoder": "hseq:decoder=flat",
    "nothing": "hseq",
}
RATIOS, RATIO_SHARE, COMMON_LABELS = (1.2, 1.5, 2.0, 2.5, 3.0), 0.2, 119
TREES = ["nb", "lstm", *(f"lc-rnn:mode=hard:criterion={name}" for name in ("nc", "cosine", "pearson")), "lc-rnn"]
SEEDS = 3
SETS = {"models": ["arxiv_cs"], "variants": ["cooking_se"], "trees": ["jigsaw_toxic", "medweb_ja"]}


class Run(NamedTuple):
    folder: Path
    spec: str  # a model and its settings, as `polytag compare` takes them
    seed: int = 0
    labels: int = 0  # keep only this many, the commonest
    ratio: float = 0  # resample to this many labels a text

    def path(self, results):
        return results / (re.sub(r"[^\w.=-]", "_", "-".join(map(str, [self.folder.name, *self[1:]]))) + ".json")


@cache
def corpus_of(folder, labels, ratio):
    corpus = Corpus(folder)
    if labels:
        kept = dict(Counter(name for names in corpus.train.labels for name in names).most_common(labels))
        parts = [
            [(text, [n for n in names if n in kept]) for text, names in zip(*part, strict=True)]
            for part in corpus.parts()
        ]
        parts = [[row for row in rows if row[1]] for rows in parts]
        corpus.use(*(Part(*map(list, zip(*(at_ratio(rows, ratio) if ratio else rows), strict=True))) for rows in parts))
    return corpus


def at_ratio(rows, ratio):
    """A sample without replacement, weighted by exp(theta x labels), with theta chosen to give the mean `ratio`."""
    sizes, noise = np.array([len(names) for _, names in rows]), np.random.default_rng(0).gumbel(size=len(rows))

    def sample(theta):
        return np.argsort(-theta * sizes - noise)[: round(RATIO_SHARE * len(rows))]

    return [rows[at] for at in sample(brentq(lambda theta: sizes[sample(theta)].mean() - ratio, -50, 50))]


def measures(true, predicted):
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        true, predicted, average="micro", zero_division=0
    )
    return {
        "HL": metrics.hamming_loss(true, predicted),
        "accuracy": 1 - metrics.hamming_loss(true, predicted),
        "P": precision,
        "R": recall,
        "F1": f1,
        "macro-F1": metrics.f1_score(true, predicted, average="macro", zero_division=0),
        "exact": metrics.accuracy_score(true, predicted),
    }


def perform(run, results, jobs):
    corpus, (model, *changes) = corpus_of(run.folder, run.labels, run.ratio), run.spec.split(":")
    settings, start, used = dict(change.split("=", 1) for change in changes), time.perf_counter(), time.process_time()
    checkpoint = run.path(results).with_suffix(".checkpoint")
    tagger = Tagger(model, "native", None, run.seed, jobs, settings=settings)
    tagger.fit(*corpus.train, dev=corpus.dev, checkpoint=checkpoint)
    found = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - used}
    true, raw = corpus.matrix(corpus.test.labels), tagger.predictor_.model.score(corpus.test.texts, jobs)
    for goal in ("native", "micro-f1", "exact-match", "hamming"):
        decisions = tagger.tune(optimize=goal).predictor_.decisions
        predicted = corpus.matrix(decisions.choose(raw, decisions.calibration.apply(raw)).named(tagger.classes_))
        found |= {f"{goal} {name}".removeprefix("native "): value for name, value in measures(true, predicted).items()}
    own = true[:, corpus.binarizer.classes_.searchsorted(tagger.classes_)]
    found["AUC"] = metrics.roc_auc_score(own[:, own.any(0)], raw.logits[:, own.any(0)])
    if model == "lc-rnn":
        evaluation = tagger.evaluate(*corpus.test)
        found |= {"edge F1": evaluation["edge_f1"], "oracle accuracy": evaluation["oracle_edge_accuracy"]}
    keep(run.path(results), found)


class Experiments:
    def __init__(self, given):
        self._given = given
        given.results.mkdir(parents=True, exist_ok=True)

    def results(self, groups):
        """For each name, the mean over its runs. What is not done yet is done now."""
        given = self._given
        groups = {name: [self._changed(run) for run in runs] for name, runs in groups.items()}
        missing = dict.fromkeys(run for runs in groups.values() for run in runs if not run.path(given.results).exists())
        with ProcessPoolExecutor(given.workers, get_context("spawn")) as pool:
            for future in [pool.submit(perform, run, given.results, given.jobs) for run in missing]:
                future.result()
        done = {
            name: [json.loads(run.path(given.results).read_text()) for run in runs] for name, runs in groups.items()
        }
        return {name: {key: np.mean([one[key] for one in found]) for key in found[0]} for name, found in done.items()}

    def _changed(self, run):
        neural = PRESETS[run.spec.split(":")[0]].family.package == "neural"
        return run._replace(spec=":".join([run.spec, *self._given.set])) if neural else run

    def table(self, title, groups, columns):
        def cell(row, column):
            return f"{row[column]:.{ {'HL': 4, 'CPU seconds': 0}.get(column, 3) }f}" if column in row else ""

        print_table(
            title, columns, {name: [cell(row, c) for c in columns] for name, row in self.results(groups).items()}
        )

    def models(self, folder):
        columns = ["HL", "P", "R", "F1", "exact", "micro-f1 F1", "exact-match exact", "CPU seconds"]
        self.table(f"Nine models on {folder.name}", {name: [Run(folder, name)] for name in NINE[::-1]}, columns)

    def variants(self, folder):
        def runs(spec, ratio=0):
            return [Run(folder, spec, 0, COMMON_LABELS, ratio)]

        groups = {f"{model}, {kind}": runs(spec) for model, row in ATTENTION.items() for kind, spec in row.items()}
        self.table(f"Attention on {folder.name}", groups, ["HL", "F1", "micro-f1 F1"])
        groups = {name: runs(spec) for name, spec in ABLATIONS.items()}
        self.table(f"hseq on {folder.name}, without", groups, ["HL", "P", "R", "F1", "micro-f1 F1"])
        found = self.results({(model, ratio): runs(model, ratio) for model in ("hseq", "s2s") for ratio in RATIOS})
        lines = {model: [found[model, ratio]["F1"] for ratio in RATIOS] for model in ("hseq", "s2s")}
        print_table("F1 by labels a text", RATIOS, {model: [f"{f1:.3f}" for f1 in row] for model, row in lines.items()})
        plot(lines, self._given.results / "labels-per-text.png")

    def trees(self, folder):
        groups = {spec: [Run(folder, spec, seed) for seed in range(SEEDS)] for spec in TREES}
        columns = ["accuracy", "macro-F1", "AUC", "exact", "oracle accuracy", "edge F1"]
        tuned = ["micro-f1 accuracy", "hamming accuracy", "exact-match exact", "CPU seconds"]
        self.table(f"LC-RNN on {folder.name}, mean of {SEEDS} seeds", groups, columns + tuned)
        corpus = corpus_of(folder, 0, 0)
        print(f"\nPredicting nothing has accuracy {1 - corpus.matrix(corpus.test.labels).mean():.3f}.")


def plot(lines, path):
    from matplotlib.figure import Figure

    figure = Figure((5, 3), layout="constrained")
    axes = figure.subplots()
    for model, values in lines.items():
        axes.plot(RATIOS, values, marker="o", label=model)
    axes.set(xlabel="Labels a text", ylabel="Micro-F1")
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    parser = arguments(__doc__, None)
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--set", action="append", default=[], help="KEY=VALUE, for every neural model")
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--workers", type=int, default=1, help="runs at once")
    parser.add_argument("--jobs", type=int, help="threads for each run")
    given = parser.parse_args()
    for experiment in given.only:
        for name in given.sets or SETS[experiment]:
            getattr(Experiments(given), experiment)(given.data / name)
