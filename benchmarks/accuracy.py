"""Test scores of `fast` beside tuned scikit-learn, fastText and LibMultiLabel."""

import numpy as np
from corpus import print_table
from peers import fitted_peers

from polytag import Tagger

GOALS = ("micro-f1", "macro-f1", "exact-match")


def calibration_error(corpus, tagger):
    """Over label-text pairs with a probability above 0.05, in ten equal bins."""
    probabilities = tagger.predict_proba(corpus.test.texts)
    true = corpus.matrix(corpus.test.labels)[:, corpus.binarizer.classes_.searchsorted(tagger.classes_)]
    counted = probabilities > 0.05
    bins = np.minimum(probabilities[counted] * 10, 9).astype(int)
    return abs(np.bincount(bins, true[counted] - probabilities[counted])).sum() / counted.sum()


def measure(corpus):
    def tested(goal, model):
        return corpus.score(goal, model.predict(corpus.test.texts))

    def fitted(**options):
        return Tagger(**options).fit(*corpus.train, dev=corpus.dev)

    tagger, without_dev = fitted(), fitted(settings={"refit": False})
    fasttext, liblinear, peer = fitted_peers(corpus)
    tables = {
        goal: {
            "polytag": tested(goal, tagger.tune(optimize=goal)),
            "polytag, refit=off": tested(goal, without_dev.tune(optimize=goal)),
            "scikit-learn": tested(goal, peer.tune(goal)),
        }
        for goal in GOALS
    }
    tables["micro-f1"]["fastText"] = tested("micro-f1", fasttext)
    tables["micro-f1"]["LibMultiLabel"] = tested("micro-f1", liblinear)
    treeless = fitted(optimize="exact-match", settings={"tree": False})
    tables["exact-match"]["polytag, tree=off"] = tested("exact-match", treeless)
    tables["calibration error"] = {"polytag": 100 * calibration_error(corpus, tagger)}
    return tables


def report(corpora):
    results = {name: measure(corpus) for name, corpus in corpora.items()}
    for title, columns in next(iter(results.values())).items():
        rows = {name: list(tables[title].values()) for name, tables in results.items()}
        means = [f"{mean:.2f}" for mean in np.mean(list(rows.values()), axis=0)]
        print_table(f"Test {title}, percent", columns, rows | {"mean": means})
