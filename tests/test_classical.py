"""The baselines' own decoding against scikit-learn's estimators."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import polytag
from polytag import PartialLabels, Tagger


@pytest.mark.parametrize("model", ["br", "cc", "lp", "nb"])
def test_native_predictions_match_scikit_learn(model, noisy_corpus, tmp_path):
    texts, labels = noisy_corpus(700)
    marks = MultiLabelBinarizer().fit_transform(labels)[:500]
    vectorizer = TfidfVectorizer().fit(texts[:500])
    train, test = vectorizer.transform(texts[:500]), vectorizer.transform(texts[500:])
    if model == "lp":
        sets, classes = np.unique(marks, axis=0, return_inverse=True)
        expected = sets[LinearSVC().fit(train, classes).predict(test)]
    else:
        chain = ClassifierChain(LinearSVC(), order=np.argsort(-marks.sum(0), kind="stable"))
        reference = chain if model == "cc" else MultiOutputClassifier(LinearSVC() if model == "br" else MultinomialNB())
        expected = reference.fit(train, marks).predict(test)
    Tagger(model, optimize="native").fit(texts[:500], marks).save(tmp_path / "m")
    assert (polytag.load(tmp_path / "m").predict(texts[500:]) == expected).all(1).mean() >= 0.995


def test_powerset_skips_rows_with_unknown_labels_and_says_so(noisy_corpus):
    texts, labels = noisy_corpus(100)
    labels[:7] = [PartialLabels([], ["t000"])] * 7
    assert "skipped the 7 rows" in Tagger("lp").fit(texts, labels).info()["notes"][0]


def test_powerset_can_leave_out_rare_sets(noisy_corpus):
    texts, labels = noisy_corpus(400)
    predicted = Tagger("lp", "native", settings={"min_rows": 20}).fit(texts, labels).predict(texts)
    assert set(map(tuple, predicted)) == {tuple(row) for row in labels if labels.count(row) >= 20}
