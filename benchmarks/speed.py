"""Times and memory of `fast` beside its peers."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from corpus import print_table
from measuring import POLYTAG, run, timed
from peers import THREADS, fitted_peers, tuned_thresholds

from polytag import Tagger
from polytag.labels.matrix import LabelMatrix
from polytag.models.job import Job
from polytag.models.sparse.train import Problem, Settings

FIXED_C = 0.3


def fit_once(corpus):
    """Raw texts and label lists to weights, with nothing tuned."""
    targets = LabelMatrix.from_rows(corpus.train.labels, corpus.binarizer.classes_)
    job = Job(corpus.train.texts, targets, None, Settings(), 0, THREADS, None)
    return Problem(job).fit(np.arange(len(targets)), FIXED_C)


def micro_f1_of_one_fit(corpus, model):
    dev, test = (model.score(part.texts).logits for part in (corpus.dev, corpus.test))
    _, thresholds = tuned_thresholds("micro-f1", dev, corpus.matrix(corpus.dev.labels), np.arange(-3, 1.5, 0.075))
    return corpus.score("micro-f1", test > thresholds)


def measure(corpus, model_file):
    texts = corpus.test.texts * (20_000 // len(corpus.test.texts) + 1)
    one_fit, model = timed(lambda: fit_once(corpus))
    whole_fit, tagger = timed(lambda: Tagger(n_jobs=THREADS).fit(*corpus.train))
    fasttext, liblinear, sklearn = fitted_peers(corpus)
    prepared, singles = fasttext.prepared(texts), corpus.test.texts[:200]
    ours, ours_alone = (timed(lambda jobs=jobs: tagger.predictor_.predict(texts, jobs), 5)[0] for jobs in (THREADS, 1))
    theirs = timed(lambda: fasttext.predict_prepared(prepared), 5)[0]
    latency, their_latency = (timed(lambda m=m: [m.predict([text]) for text in singles])[0] for m in (tagger, sklearn))
    tagger.save(model_file)
    start_up, importing = (
        np.median([run(command)[0] for _ in range(7)])
        for command in (
            [*POLYTAG, "predict", model_file, "--input", singles[0]],
            [sys.executable, "-c", "import sklearn.linear_model"],
        )
    )
    model_file.unlink()
    peak = run([*POLYTAG, "train", corpus.folder / "train.jsonl.gz", "-o", model_file, "--jobs", THREADS])[1]

    def beside(our_seconds, their_seconds, form="{:.2f} s"):
        return f"{form.format(their_seconds)} ({their_seconds / our_seconds:.1f}×)"

    scores = [corpus.score("micro-f1", peer.predict(corpus.test.texts)) for peer in (fasttext, liblinear)]
    return {
        "One fit": f"{one_fit:.2f} s",
        "... fastText": beside(one_fit, fasttext.seconds),
        "... LibMultiLabel": beside(one_fit, liblinear.seconds),
        "... their micro-F1, in that order": "{:.1f}, {:.1f}, {:.1f}".format(
            micro_f1_of_one_fit(corpus, model), *scores
        ),
        "Whole default fit": f"{whole_fit:.2f} s",
        "... one fastText fit": beside(whole_fit, fasttext.seconds),
        "... tuned scikit-learn": beside(whole_fit, sklearn.seconds, "{:.0f} s"),
        "Texts predicted a second": f"{len(texts) / ours:,.0f}",
        "... on one thread": f"{len(texts) / ours_alone:,.0f}",
        "... fastText (one thread)": f"{len(texts) / theirs:,.0f} ({theirs / ours:.1f}×)",
        "One text in process": f"{1e6 * latency / len(singles):.0f} µs",
        "... scikit-learn": beside(1e6 * latency / len(singles), 1e6 * their_latency / len(singles), "{:,.0f} µs"),
        "`polytag predict` of one text": f"{start_up:.2f} s",
        "... `import sklearn.linear_model`": beside(start_up, importing),
        "Peak memory of `polytag train`": f"{peak:,.0f} MB",
    }


def report(corpora):
    with tempfile.TemporaryDirectory() as folder:
        first, second = (run([*POLYTAG, "demo"], NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
        results = [measure(corpus, Path(folder, "model.polytag")) for corpus in corpora.values()]
    print_table("Speed", corpora, {row: [result[row] for result in results] for row in results[0]})
    print(f"\n`polytag demo` takes {first:.1f} s the first time, when it compiles, and then {second:.1f} s.")
