"""The peers, set up as an expert would: each fits on the training rows and tunes a threshold on dev."""

import re
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

THREADS = 2
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff])")
WORDS = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]{2,}"  # the usual, or one ideograph or kana
_OWN_THRESHOLD_EXAMPLES = 10


def _f1(true, predicted, axis=None):
    return 2 * (true & predicted).sum(axis) / np.maximum(true.sum(axis) + predicted.sum(axis), 1)


def tuned_thresholds(metric, scores, true, grid):
    """The dev merit and the (labels,) thresholds. For macro-F1, labels with enough examples get their own."""
    true = true.astype(bool)

    def merit(thresholds):
        predicted = scores > thresholds
        if metric == "exact-match":
            return (predicted == true).all(1).mean()
        return _f1(true, predicted, 0).mean() if metric == "macro-f1" else _f1(true, predicted)

    thresholds = np.full(true.shape[1], max(grid, key=merit))
    if metric == "macro-f1":
        own = grid[np.argmax([_f1(true, scores > threshold, 0) for threshold in grid], axis=0)]
        thresholds = np.where(true.sum(0) >= _OWN_THRESHOLD_EXAMPLES, own, thresholds)
    return merit(thresholds), thresholds


class ScikitLearn:
    """Word and character TF-IDF with one-vs-rest linear SVMs. `seconds` is the whole search for one goal."""

    def __init__(self, corpus):
        self._true = corpus.matrix(corpus.dev.labels)
        labels = corpus.matrix(corpus.train.labels)
        start = time.perf_counter()
        self._features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), token_pattern=WORDS, sublinear_tf=True, min_df=2),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2),
        )
        train, dev = self._features.fit_transform(corpus.train.texts), self._features.transform(corpus.dev.texts)
        with warnings.catch_warnings(action="ignore"):  # of labels that only dev or test has
            self._models = [
                OneVsRestClassifier(LinearSVC(C=c, random_state=0), n_jobs=THREADS).fit(train, labels)
                for c in (0.08, 0.25, 1)
            ]
        self._unseen = np.where(labels.any(0), 0, -np.inf)
        self._dev_scores = [model.decision_function(dev) + self._unseen for model in self._models]
        self.tune("micro-f1")
        self.seconds = time.perf_counter() - start

    def tune(self, metric):
        grid = np.arange(-1, 0.5, 0.025)
        tuned = [tuned_thresholds(metric, scores, self._true, grid) for scores in self._dev_scores]
        best = int(np.argmax([merit for merit, _ in tuned]))
        self._pipeline, self._thresholds = make_pipeline(self._features, self._models[best]), tuned[best][1]
        return self

    def predict(self, texts):
        return self._pipeline.decision_function(texts) + self._unseen > self._thresholds


class FastText:
    """Its input is prepared beforehand, and neither that nor the threshold is timed."""

    def __init__(self, corpus):
        import fasttext

        self._names = corpus.binarizer.classes_
        number = {name: at for at, name in enumerate(self._names)}
        lines = (
            " ".join([*(f"__label__{number[label]}" for label in labels), text])
            for text, labels in zip(self.prepared(corpus.train.texts), corpus.train.labels, strict=True)
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.txt")
            path.write_text("\n".join(lines) + "\n", "utf-8")
            start = time.perf_counter()
            self._model = fasttext.train_supervised(
                str(path),
                loss="ova",
                epoch=25,
                lr=0.5,
                wordNgrams=2,
                dim=50,
                bucket=200000,
                thread=THREADS,
                verbose=0,
            )
            self.seconds = time.perf_counter() - start
        scores = self._scores(*self._model.predict(self.prepared(corpus.dev.texts), k=-1))
        grid = np.concatenate([[0.001, 0.003], np.arange(0.01, 0.9, 0.01)])
        self._threshold = tuned_thresholds("micro-f1", scores, corpus.matrix(corpus.dev.labels), grid)[1][0]

    @staticmethod
    def prepared(texts):
        return [" ".join(re.sub(r"([^\w\s])", r" \1 ", _UNSPACED.sub(r" \1 ", text.lower())).split()) for text in texts]

    def predict_prepared(self, texts):
        return self._model.predict(texts, k=-1, threshold=self._threshold)

    def predict(self, texts):
        return self._scores(*self.predict_prepared(self.prepared(texts))) > 0

    def _scores(self, labels, probabilities):
        scores = np.zeros((len(labels), len(self._names)))
        for row, names, values in zip(scores, labels, probabilities, strict=True):
            row[[int(name.removeprefix("__label__")) for name in names]] = values
        return scores


class LibMultiLabel:
    """One-vs-rest on unigram TF-IDF. The threshold is not timed."""

    def __init__(self, corpus):
        from libmultilabel.linear import train_1vsrest
        from scipy.sparse import csr_matrix

        labels = csr_matrix(corpus.matrix(corpus.train.labels))
        start = time.perf_counter()
        self._features = TfidfVectorizer(token_pattern=WORDS)
        features = self._features.fit_transform(corpus.train.texts)
        self._model = train_1vsrest(labels, features, options="-s 1 -B 1", verbose=False)
        self.seconds = time.perf_counter() - start
        true, grid = corpus.matrix(corpus.dev.labels), np.arange(-1, 0.5, 0.025)
        self._thresholds = tuned_thresholds("micro-f1", self._scores(corpus.dev.texts), true, grid)[1]

    def _scores(self, texts):
        return self._model.predict_values(self._features.transform(texts))

    def predict(self, texts):
        return self._scores(texts) > self._thresholds


@cache
def fitted_peers(corpus):
    """Fitted once for accuracy and speed alike: scikit-learn's search takes minutes."""
    return FastText(corpus), LibMultiLabel(corpus), ScikitLearn(corpus)
