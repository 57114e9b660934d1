import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from polytag import PartialLabels, Tagger
from polytag.labels.matrix import LabelMatrix
from polytag.models.job import Job
from polytag.models.sparse import solver
from polytag.models.sparse.features import Rows
from polytag.models.sparse.lanes import LANES
from polytag.models.sparse.terms import find_terms
from polytag.models.sparse.train import Problem, Settings


def terms_of(text):
    found = find_terms(["before", text, "after"])
    cells = slice(*found.starts[1:3])
    return dict(zip(found.keys[cells].tolist(), found.counts[cells].tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("the cat, the hat", ["the", "cat", ",", "the", "hat"]),
        ("c++ or c#", ["c", "+", "+", "or", "c", "#"]),
        ("頭が痛い。", list("頭が痛い。")),
        ("iphone坏了", ["iphone", "坏", "了"]),
        ("مرحبا، بالعالم", ["مرحبا", "،", "بالعالم"]),
        ("नमस्ते दुनिया।", ["नमस्ते", "दुनिया", "।"]),
        ("déjà\u00a0vu😀😀", ["déjà", "vu", "😀", "😀"]),
        (" \t\0", []),
    ],
)
def test_words_and_pairs_in_any_script(text, words):
    expected = Counter([*words, *pairwise(["^", *words, "$"])] if words else [])
    assert terms_of(text) == terms_of(" ".join(words))
    assert sorted(terms_of(text).values()) == sorted(expected.values())


def test_case_width_and_accent_form_do_not_matter():
    assert terms_of("ÉTÉ Straße ＡＢＣ") == terms_of(unicodedata.normalize("NFD", "été STRASSE abc"))
    assert terms_of("Hello") == terms_of("hello") != terms_of("hallo")


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.text(st.characters() | st.sampled_from("ab ."), max_size=30), min_size=1, max_size=5))
def test_any_text_scores_the_same_alone_and_in_a_batch(tagger, texts):
    together = tagger.predict_proba(texts)
    assert np.isfinite(together).all()
    assert (together == np.vstack([tagger.predict_proba([text]) for text in texts])).all()


def test_solver_reaches_the_optimum_of_its_objective(monkeypatch):
    """The variances are recomputed here with an exact logarithm, so the match is close rather than exact."""
    monkeypatch.setattr(solver, "_TOLERANCE", 1e-9)
    rng = np.random.default_rng(0)
    dense = (rng.random((120, 15)) < 0.3) * rng.random((120, 15))
    signs = np.zeros((120, LANES), np.float32)
    signs[:, :3] = np.where(dense @ rng.normal(size=(15, 3)) + rng.normal(0, 0.3, (120, 3)) > 0.2, 1, -1)
    signs[:40, 2] = 0
    ends = (dense > 0).sum(1).cumsum()
    rows = Rows(
        ends - (dense > 0).sum(1), ends, np.nonzero(dense)[1].astype(np.int32), dense[dense > 0].astype(np.float32)
    )
    block = solver.solve(rows, np.arange(120), signs, True, 15, c=0.5, passes=500, seed=0)
    for label, sign in enumerate(signs.T[:3]):
        rate = ((sign > 0).sum() + 0.5) / ((sign != 0).sum() + 1)
        odds = np.log(((dense[sign > 0] > 0).sum(0) / rate + 4) / ((dense[sign < 0] > 0).sum(0) / (1 - rate) + 4))
        variance = (1 + np.maximum(odds, -odds / 2)) ** 2
        variance /= (dense**2 @ variance).mean()

        def objective(w, sign=sign, variance=variance):
            shortfall = np.maximum(0, 1 - sign * (dense @ w[:-1] + w[-1]))[sign != 0]
            return ((w[:-1] ** 2 / variance).sum() + w[-1] ** 2) / 2 + 0.5 * (shortfall**2).sum()

        assert np.append(block.weights[:, label], block.bias[label]) == pytest.approx(
            minimize(objective, np.zeros(16)).x, abs=0.05
        )


def test_served_scores_are_those_of_the_training_matrix(tickets):
    """Serving folds a word's n-grams into one row, and spells out the words that it has no row for."""
    problem, rows = Problem(Job(tickets.texts, tickets.targets, None, Settings(), 0, 1, None)), np.arange(len(tickets))
    expected = problem.margins(0, rows, rows, 1.0)[:, problem.columns]
    assert problem.fit(rows, 1.0).score(tickets.texts).logits == pytest.approx(expected, abs=0.05)


def test_a_misspelt_word_is_known_by_its_parts(tagger):
    assert tagger.predict(["my passwordd"]) == [["login"]]


def test_one_seed_gives_one_file_whatever_the_threads(noisy_corpus, tmp_path):
    texts, labels = noisy_corpus(1500, labels=70)
    for name, jobs, seed in (("a", 1, 0), ("b", 3, 0), ("c", 1, 1)):
        Tagger(n_jobs=jobs, random_state=seed).fit(texts, labels).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_unknown_marks_are_not_negative(tickets):
    def recall(hide):
        labels = [
            hide([label for label in row if label != "refund"]) if at % 4 else row
            for at, row in enumerate(tickets.labels)
        ]
        predicted = Tagger().fit(tickets.texts[:400], labels[:400]).predict(tickets.texts[400:])
        return np.mean(
            ["refund" in guess for guess, row in zip(predicted, tickets.labels[400:], strict=True) if "refund" in row]
        )

    assert recall(lambda row: PartialLabels(row, ["refund"])) > 0.7
    assert recall(list) < 0.4


def test_probabilities_mean_what_they_say_with_many_labels(noisy_corpus):
    """Tuning sees only each row's best candidates, and the others must stay improbable."""
    (texts, labels), (new_texts, new_labels) = noisy_corpus(3000, 150), noisy_corpus(1000, 150, seed=1)
    probabilities = Tagger().fit(texts, labels).predict_proba(new_texts)
    present = LabelMatrix.from_rows(new_labels, [f"t{label:03}" for label in range(150)]).present.toarray()
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
        cells = (low < probabilities) & (probabilities <= high)
        assert probabilities[cells].mean() == pytest.approx(present[cells].mean(), abs=0.08)
    assert probabilities.sum() == pytest.approx(present.sum(), rel=0.2)
