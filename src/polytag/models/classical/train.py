"""Training the classical baselines on unigram TF-IDF."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, hstack, vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from polytag.arrays import Floats, Ints, Mask
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix
from polytag.models.classical.model import Model, weighted
from polytag.models.job import Job, Trained
from polytag.settings import between
from polytag.words import words

_CONSTANT_MARGIN = 5.0  # of a classifier that saw one class only
_ONE_ROUND_ROWS = 5000  # from this size, cross-fitting costs more than its extra rows are worth
_HELD_SHARE = 0.25


@dataclass(frozen=True)
class Settings:
    method: Literal["br", "cc", "lp", "nb"] = "br"
    c: float = between(1e-4, 1e4, 1.0)
    refit: bool = True
    min_rows: int = between(1, 10**6, 1)  # that have a label set, for `lp` to make it a class


def memory(job: Job) -> float:
    """Bytes, at least. Weights and scores are dense, and a vocabulary grows about as the root of the text."""
    return 8.0 * len(job.targets.names) * (len(job.texts) + 10 * float(np.sqrt(job.characters)))


def train(job: Job) -> Trained:
    trained = job.cross_fitted(job.rounds(_ONE_ROUND_ROWS, round(len(job.texts) * _HELD_SHARE)), partial(_fit, job), {})
    return trained._replace(notes=tuple(job.learnable(trained.learnt_rows, job.settings.method != "lp")[1]))


def _fit(job: Job, rows: Ints, stage: str) -> Model:
    method, width = job.settings.method, len(job.targets.names)
    rows, _ = job.learnable(rows, method != "lp")
    texts, targets = [job.texts[row] for row in rows], job.targets.take(rows)
    if not any(map(words, texts)):
        raise DataError(f"Too few rows have words{' and no unknown labels' * (method == 'lp')} for {method}. Use fast.")
    counter = CountVectorizer(analyzer=words)
    counts = counter.fit_transform(texts)
    idf = TfidfTransformer().fit(counts).idf_
    features, vocabulary = weighted(counts, idf), tuple(counter.get_feature_names_out().tolist())

    label_sets = None
    if method == "lp":
        named = [repr(labels) for labels in targets.to_rows()]
        _, first, kind, count = np.unique(named, return_index=True, return_inverse=True, return_counts=True)
        common = count >= min(job.settings.min_rows, count.max())
        label_sets = targets.take(first[common]).truth(targets.names)[0].present
        targets = LabelMatrix.from_rows([[f"{number:09}"] * int(common[number]) for number in kind])
    present, unknown = targets.present.tocsc(), targets.unknown.tocsc()
    order = np.argsort(-targets.counts(), kind="stable")
    chain = np.zeros((width, width), np.float32) if method == "cc" else None
    weights, bias = [None] * len(order), np.empty(len(order), np.float32)
    # In turn: liblinear shuffles with one generator for the whole process, so threads would disturb it.
    for done, column in enumerate(order):
        job.progress(stage, done, len(order))
        inputs = features if chain is None else hstack([features, present[:, order[:done]]], format="csr")
        known = ~unknown[:, [column]].toarray()[:, 0]
        marks = present[:, [column]].toarray()[known, 0]
        found, bias[column] = _classifier(inputs if known.all() else inputs[known], marks, job)
        weights[column] = csr_array(found[None, : len(vocabulary)].astype(np.float32))
        if chain is not None:
            chain[order[:done], column] = found[len(vocabulary) :]
    cells = vstack(weights).T.tocsr()
    chain_order = None if chain is None else order
    return Model(width, vocabulary, idf, cells.indptr, cells.indices, cells.data, bias, chain_order, chain, label_sets)


def _classifier(features: csr_array, marks: Mask, job: Job) -> tuple[Floats, float]:
    """Weights and a bias whose margin is above zero for present."""
    if marks.all() or not marks.any():
        return np.zeros(features.shape[1]), _CONSTANT_MARGIN if marks.any() else -_CONSTANT_MARGIN
    if job.settings.method == "nb":
        bayes = MultinomialNB().fit(features, marks)
        return np.diff(bayes.feature_log_prob_, axis=0)[0], float(np.diff(bayes.class_log_prior_)[0])
    features.indices, features.indptr = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine = LinearSVC(C=job.settings.c, dual=True, random_state=job.seed % 2**32).fit(features, marks)
    return machine.coef_[0], float(machine.intercept_[0])
