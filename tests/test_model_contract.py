"""What every model must do."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

import polytag
from polytag import PartialLabels, Tagger
from polytag.models.presets import PRESETS

CUES = {"refund": "money", "login": "password", "発送": "荷物"}
FILLERS = ["hello", "please", "today", "thanks", "again", "soon", "team", "help"]
LABELS = [sorted(name for bit, name in enumerate(CUES) if row >> bit & 1) for row in range(8)] * 8
TEXTS = [" ".join([*FILLERS[: row // 8 + 1], *(CUES[name] for name in names)]) for row, names in enumerate(LABELS)]
ODD_TEXTS = ["", " ", "🙂", "never seen words", "money " * 700]


@pytest.fixture(scope="module", params=PRESETS)
def untrained(request, tiny_encoder):
    small = {"neural": {"width": 32, "epochs": 25, "rate": 0.01, "word_dropout": 0, "dropout": 0.05}}
    small["pretrained"] = {"encoder": tiny_encoder(), "epochs": 6, "rate": 0.002}
    return Tagger(request.param, settings=small.get(PRESETS[request.param].family.package))


@pytest.fixture(scope="module")
def fitted(untrained):
    return clone(untrained).fit(TEXTS, LABELS)


def test_it_learns_a_tiny_set_with_empty_label_sets(fitted):
    assert fitted.tune(optimize="native").predict(TEXTS) == LABELS
    assert fitted.score(TEXTS, LABELS) > 0.9


def test_reloading_changes_nothing(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    texts, loaded = TEXTS + ODD_TEXTS, polytag.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(texts), fitted.predict_proba(texts))
    assert np.array_equal(loaded.predict_confidence(texts), fitted.predict_confidence(texts))
    assert loaded.tune(optimize="exact-match").predict(texts) == fitted.tune(optimize="exact-match").predict(texts)


def test_batching_and_threads_change_nothing(fitted):
    texts = TEXTS[::5] + ODD_TEXTS
    with ThreadPoolExecutor(3) as pool:
        alone = np.concatenate(list(pool.map(lambda text: fitted.predict_proba([text]), texts)))
    assert alone == pytest.approx(fitted.predict_proba(texts), abs=1e-4)
    assert (fitted.predict([]), fitted.predict_proba([]).shape) == ([], (0, 3))


def test_a_clone_fits_to_the_same_model(fitted):
    assert np.array_equal(clone(fitted).fit(TEXTS, LABELS).predict_proba(TEXTS), fitted.predict_proba(TEXTS))


def test_unknown_marks_are_not_negative(untrained):
    doubtful = [f"{filler} money" for filler in FILLERS] * 4
    tagger = clone(untrained).fit(TEXTS + doubtful, LABELS + [PartialLabels([], ["refund"])] * len(doubtful))
    assert tagger.predict(["hello money", "hello please money"]) == [["refund"]] * 2


def test_rules_hold_under_every_goal(fitted):
    for goal in ("micro-f1", "samples-f1", "exact-match", "native", "recall=0.5"):
        predicted = fitted.tune(optimize=goal, rules={"one_of": [["refund", "login"]]}).predict(TEXTS + ODD_TEXTS)
        assert all(("refund" in names) != ("login" in names) for names in predicted)


def predicted_by(pickled):
    return pickle.loads(pickled).predict(TEXTS)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_it_pickles_to_a_worker(fitted):
    expected = fitted.predict(TEXTS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(predicted_by, [pickle.dumps(fitted)]).get(60) == expected


def test_a_handful_of_rows_and_a_single_label(untrained):
    tagger = clone(untrained).fit(TEXTS[:6], [names[:1] and ["any"] for names in LABELS[:6]])
    assert tagger.predict_proba(TEXTS).shape == (64, 1) and np.isfinite(tagger.predict_confidence(TEXTS)).all()
