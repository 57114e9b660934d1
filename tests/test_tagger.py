import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

import polytag
from polytag import DataError, SettingError, Tagger


def test_it_learns_the_example(tagger, tickets):
    binarizer = MultiLabelBinarizer(classes=tagger.classes_)
    true, predicted = (
        binarizer.fit_transform(rows) for rows in (tickets.labels[400:], tagger.predict(tickets.texts[400:]))
    )
    assert tagger.score(tickets.texts[400:], tickets.labels[400:]) == pytest.approx(
        f1_score(true, predicted, average="micro")
    )
    assert f1_score(true, predicted, average="micro") > 0.8
    assert tagger.predict(["charged twice, want my money back"]) == [["billing", "refund"]]


def test_labels_are_the_probabilities_above_their_thresholds(tagger, tickets):
    passed = tagger.predict_proba(tickets.texts[400:]) > list(tagger.info()["thresholds"].values())
    assert [list(tagger.classes_[row]) for row in passed] == tagger.predict(tickets.texts[400:])


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        lambda rows: np.array(rows, object),
        pd.Series,
        pl.Series,
        pa.array,
        lambda rows: pa.chunked_array([rows]),
    ],
)
def test_columns_of_every_library(column, tagger, tickets):
    fitted = Tagger().fit(column(tickets.texts[:400]), column(tickets.labels[:400]))
    assert (fitted.predict_proba(column(tickets.texts[400:])) == tagger.predict_proba(tickets.texts[400:])).all()


@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame, np.ndarray.tolist])
def test_fitted_on_a_matrix_it_predicts_one_with_the_same_columns(form, noisy_corpus, tmp_path):
    texts, labels = noisy_corpus(600, labels=12)
    marks = np.column_stack([MultiLabelBinarizer().fit_transform(labels), np.zeros(600, int)])
    Tagger().fit(texts[:400], form(marks[:400]), dev=(texts[400:500], form(marks[400:500]))).save(tmp_path / "m")
    fitted = polytag.load(tmp_path / "m")
    assert fitted.classes_.tolist() == list(range(13))
    assert f1_score(marks[500:], fitted.predict(texts[500:]), average="micro") > 0.7


def test_whole_number_labels_come_back_as_numbers(noisy_corpus):
    texts, labels = noisy_corpus(400, labels=12)
    fitted = Tagger().fit(texts, [[int(label[1:]) for label in row] for row in labels])
    assert fitted.classes_.tolist() == list(range(12))
    assert fitted.predict(["cue10x0 cue10x1 cue10x2"]) == [[10]]


def test_cross_validation_and_grid_search(tickets):
    marks = MultiLabelBinarizer().fit_transform(tickets.labels)
    assert cross_val_score(Tagger(), tickets.texts, marks, cv=2, scoring="f1_micro").min() > 0.7
    assert cross_val_score(Tagger(), tickets.texts, marks, cv=2, scoring="roc_auc").min() > 0.9
    search = GridSearchCV(Tagger(), {"model": ["nb", "fast"]}, cv=2).fit(tickets.texts, marks)
    assert search.best_params_ == {"model": "fast"}


def test_cloning_and_pickling(tagger, tickets):
    assert pickle.loads(pickle.dumps(tagger)).predict(tickets.texts) == tagger.predict(tickets.texts)
    with pytest.raises(NotFittedError):
        clone(tagger).predict(["text"])


def test_threads_get_the_same_answers(tagger, tickets):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tagger.predict, [tickets.texts * 5] * 16)) == [tagger.predict(tickets.texts) * 5] * 16


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_forked_process_gets_the_same_answers(tagger, tickets):
    expected = tagger.predict(tickets.texts * 5)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(tagger.predict, [tickets.texts * 5]).get(60) == expected


def test_nothing_in_nothing_out(tagger):
    assert tagger.predict([]) == []
    assert tagger.predict_proba([]).shape == (0, 10)
    assert tagger.predict_confidence([]).shape == (0,)
    assert tagger.predict([None, float("nan")]) == tagger.predict(["", ""])


@pytest.mark.parametrize("model", ["fast", "br", "cc", "lp", "nb"])
@pytest.mark.parametrize("rows", [2, 3, 10, 60])
def test_tiny_data_with_a_constant_label_and_a_one_off(model, rows, tickets):
    labels = [[*row, "always", *["once"] * (at == 0)] for at, row in enumerate(tickets.labels[:rows])]
    fitted = Tagger(model).fit(tickets.texts[:rows], labels)
    assert all("always" in row for row in fitted.predict(tickets.texts[-20:]))
    assert ("metrics" in fitted.info()["estimate"]) == (rows == 60)


def test_ten_rows_are_at_least_remembered(tickets):
    assert Tagger().fit(tickets.texts[:10], tickets.labels[:10]).score(tickets.texts[:10], tickets.labels[:10]) > 0.8


def test_single_label_data_and_a_single_label(tickets):
    singles = [(text, row[0]) for text, row in zip(tickets.texts, tickets.labels, strict=True) if len(row) == 1]
    assert Tagger().fit(*zip(*singles, strict=True)).predict(["I forgot my password"]) == [["login"]]
    alone = Tagger().fit(tickets.texts, [["login"] * ("login" in row) for row in tickets.labels])
    assert alone.predict(["I forgot my password", "where is my parcel"]) == [["login"], []]


def test_the_estimate_is_not_flattered_by_duplicates():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(5000, size=8)) for _ in range(300)] * 3
    labels = [[name] for name in rng.choice(list("abcd"), 300)] * 3
    assert Tagger().fit(texts, labels).info()["estimate"]["metrics"]["micro_precision"] < 0.4


def test_dev_rows_give_the_estimate_and_choose_nothing(noisy_corpus):
    (texts, labels), (dev_texts, dev_labels) = noisy_corpus(600), noisy_corpus(200, seed=1)
    honest, scrambled = (
        Tagger(settings={"refit": False}).fit(texts, labels, dev=(dev_texts, rows))
        for rows in (dev_labels, dev_labels[::-1])
    )
    assert honest.info()["thresholds"] == scrambled.info()["thresholds"]
    assert honest.info()["estimate"]["metrics"]["micro_f1"] == pytest.approx(
        honest.score(dev_texts, dev_labels), abs=0.01
    )


@pytest.mark.parametrize(
    ("texts", "labels", "cause"),
    [
        (["a", "b"], [["x"]], "2 texts and 1 rows"),
        (["a", "b"], [[], []], "No row has a label"),
        ([], [], "No row has a label"),
        (["a", "A "], [["x"], ["y"]], "two different texts"),
        ("a text", [["x"]], "list or column"),
        ([b"a", b"b"], [["x"], ["y"]], "bytes"),
        (pd.DataFrame({"a": ["a"], "b": ["b"]}), [["x"]], "one column"),
        (["a", "b"], np.array([[2, 0], [0, 1]]), "indicator"),
        (["a", "b"], np.array([[1, -1], [-1, 1]]), "unknown"),
        (["a", "b"], [[["x"]], ["y"]], "flat list"),
        (["a" * 10_000_001, "b"], [["x"], ["y"]], "limit"),
    ],
)
def test_bad_data_is_explained(texts, labels, cause):
    with pytest.raises(DataError, match=cause):
        Tagger().fit(texts, labels)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "fats"}, "Did you mean 'fast'"),
        ({"optimize": "accuracy"}, "exact-match"),
        ({"optimize": "precision=90"}, "below 1"),
        ({"settings": {"depth": 3}}, "passes"),
        ({"settings": {"c": "nan"}}, "must be a number"),
        ({"settings": {"tree": "maybe"}}, "off"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_settings_are_explained(options, cause):
    with pytest.raises(SettingError, match=cause):
        Tagger(**options).fit(["a", "b"], [["x"], ["y"]])


def test_labels_joined_into_one_string_are_refused(tickets):
    with pytest.raises(polytag.DataError, match="several labels in one string"):
        polytag.Tagger().fit(tickets.texts, ["|".join(row) for row in tickets.labels])
