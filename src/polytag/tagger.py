"""The scikit-learn estimator: a thin wrapper over training and the predictor."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from polytag.arrays import Floats
from polytag.data.label_names import LabelNames
from polytag.decide.goals import Goal
from polytag.decide.rules import Rules, RuleSource
from polytag.describe import contradictions, describe, warnings_of
from polytag.distill import distill
from polytag.errors import DataError
from polytag.evaluate.evaluation import Evaluation
from polytag.evaluate.streaming import evaluate_chunks
from polytag.inspect.audit import audit
from polytag.inspect.explain import explain
from polytag.inspect.suggest import Pool
from polytag.labels.given import label_matrix
from polytag.labels.names import Form, key
from polytag.models.job import Checkpoint
from polytag.models.presets import preset
from polytag.predictor import Predictor
from polytag.retuning import retune
from polytag.texts import as_texts
from polytag.training import Examples, Plan, train


class _Default(str):
    """A value that the user did not give."""


_MICRO_F1 = _Default("micro-f1")


class Tagger(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-label text classifier that tunes itself.

    Parameters
    ----------
    model : The name of a model, such as "fast".
    optimize : The goal of its decisions: "micro-f1", "macro-f1", "samples-f1", "exact-match", "hamming",
        "precision=0.9", "recall=0.9" or "native". A paper's preset changes the default to "native".
    rules : The path of a TOML file of rules, or a dict of the same shape.
    random_state : One seed gives one result, whatever `n_jobs` is.
    n_jobs : Threads. None uses every core.
    min_count : Labels with fewer examples are dropped.
    settings : What `--set` takes on the command line, as a dict.
    label_names : A dict from labels to descriptions, a list of labels, or a file of them. With these, "best" can be
        fitted on no rows.

    Attributes
    ----------
    classes_ : The labels, in the order of the columns of `predict_proba`.
    predictor_ : The fitted `Predictor`.
    """

    def __init__(
        self,
        model: str = "fast",
        optimize: str = _MICRO_F1,
        rules: RuleSource = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        min_count: int = 1,
        settings: Mapping[str, Any] | None = None,
        label_names: LabelNames = None,
    ) -> None:
        self.model = model
        self.optimize = optimize
        self.rules = rules
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.min_count = min_count
        self.settings = settings
        self.label_names = label_names

    def fit(
        self, X: Any, y: Any, dev: tuple[Any, Any] | None = None, checkpoint: str | os.PathLike[str] | None = None
    ) -> Self:
        """Learn from texts `X`, and `y`: a list of labels for each, or an indicator matrix.

        A neural model keeps its state in the file `checkpoint` until it is done, and resumes from it.
        """
        examples, form = _examples(X, y)
        plan = self._plan(examples.targets.names)
        if form == "matrix" and (self.min_count > 1 or plan.rules.rename or plan.rules.ignore):
            raise DataError("min_count, rename and ignore would change the matrix's columns. Give lists of labels.")
        if form == "matrix" and not set(map(key, plan.descriptions)) <= set(map(key, examples.targets.names)):
            raise DataError("label_names must be among the matrix's columns, which are its names or else 0, 1, 2...")
        held_out = None if dev is None else _examples(*dev, examples.targets.names)[0]
        kept = None if checkpoint is None else Checkpoint(Path(checkpoint), Path(checkpoint).exists())
        if kept:
            kept.check()
        predictor = train(examples, plan, held_out, checkpoint=kept)
        if kept and preset(plan.model).family.resumes:
            kept.discard()
        return self._holding(replace(predictor, record=replace(predictor.record, label_form=form)))._warned()

    def predict(self, X: Any) -> Any:
        """A list of labels for each text; or a (texts, labels) matrix of 0 and 1, if fitted on one."""
        predictor = self._fitted()
        if predictor.record.label_form == "names":
            return predictor.predict(X, self.n_jobs)
        sets = predictor.run(as_texts(X), jobs=self.n_jobs).sets
        if predictor.record.label_form == "matrix":
            return sets.to_mask(len(predictor.labels)).astype(np.int64)
        return sets.named(self.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """(texts, labels) calibrated probabilities, with columns in the order of `classes_`."""
        return self._fitted().predict_proba(X, self.n_jobs)

    def predict_confidence(self, X: Any) -> Floats:
        """(texts,) the probability that the whole predicted set is right."""
        confidence = self._fitted().run(as_texts(X), confidence=True, jobs=self.n_jobs).confidence
        return np.asarray(confidence)

    def score(self, X: Any, y: Any) -> float:
        """Micro-F1; or macro-F1, per-text F1, exact match or 1 - Hamming loss, where that is the goal."""
        predictor = self._fitted()
        (texts, targets, _), form = _examples(X, y, predictor.labels)
        return Evaluation.of(predictor, texts, targets, form == "matrix", False, self.n_jobs).merit()

    def evaluate(self, X: Any, y: Any) -> dict[str, Any]:
        """What `polytag evaluate --json` prints."""
        return self._evaluated(X, y)[1]

    def report(self, X: Any, y: Any, path: str | os.PathLike[str]) -> None:
        """Writes the page that `polytag evaluate --report` does."""
        from polytag.inspect.report import check_report, write_report

        check_report(Path(path))
        write_report(Path(path), *self._evaluated(X, y), "this tagger", self.n_jobs)

    def explain(self, text: str) -> dict[str, Any]:
        """What `polytag explain --json` prints."""
        return explain(self._fitted(), text, None, self.n_jobs)

    def audit(self, X: Any, y: Any) -> list[dict[str, Any]]:
        """Every row, most suspect first: its `index` (from 0), `suspicion`, and labels to `add` and `remove`.

        It trains models with this tagger's settings, and neither needs nor changes a fit.
        """
        examples, _ = _examples(X, y)
        found = audit(examples, self._plan(examples.targets.names))
        return [
            {"index": row, "suspicion": float(found.suspicion[row]), "add": found.add[row], "remove": found.remove[row]}
            for row in found.order().tolist()
        ]

    def suggest(self, X: Any, n: int = 100) -> list[int]:
        """The positions in `X` of the `n` texts most worth labelling, best first."""
        pool = Pool(self._fitted(), n, self.n_jobs)
        return list(pool.add(as_texts(X))[pool.chosen()].tolist())

    def info(self) -> dict[str, Any]:
        """What `polytag info --json` prints."""
        return describe(self._fitted())

    def tune(self, X: Any = None, y: Any = None, *, optimize: str | None = None, rules: RuleSource = None) -> "Tagger":
        """A new tagger with this one's model and other decisions, tuned on `X` and `y` if they are given."""
        predictor = self._fitted()
        tuned = retune(
            predictor,
            None if optimize is None else Goal.parse(optimize),
            None if rules is None else Rules.load(rules),
            None if X is None else _examples(X, y, predictor.labels)[0],
        )
        return _wrapping(tuned).set_params(n_jobs=self.n_jobs)._warned()  # type: ignore[no-any-return]

    def distill(self, X: Any, dev: tuple[Any, Any] | None = None, student: "Tagger | None" = None) -> "Tagger":
        """A new tagger that learns from this one's predictions for the texts `X`. `student` has its settings."""
        teacher, student = self._fitted(), student or Tagger(n_jobs=self.n_jobs)
        examples = None if dev is None else _examples(*dev, teacher.labels)[0]
        taught = distill(teacher, as_texts(X), student._plan(teacher.labels), examples)
        return _wrapping(taught).set_params(n_jobs=student.n_jobs)._warned()  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str]) -> None:
        self._fitted().save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    def _plan(self, labels: Sequence[str]) -> Plan:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        goal, rules = None if isinstance(self.optimize, _Default) else Goal.parse(self.optimize), Rules.load(self.rules)
        plan = Plan(self.model, goal, rules, self.settings or {}, self.min_count, int(seed), self.n_jobs)
        return plan.describing(self.label_names, labels)

    def _evaluated(self, X: Any, y: Any) -> tuple[Evaluation, dict[str, Any]]:
        examples, form = _examples(X, y, self._fitted().labels)
        return evaluate_chunks(self._fitted(), [(examples, form == "matrix")], self.n_jobs)

    def _holding(self, predictor: Predictor) -> Self:
        self.predictor_ = predictor
        labels, form = predictor.labels, predictor.record.label_form
        numbered = form == "integers" or (form == "matrix" and labels == tuple(map(str, range(len(labels)))))
        self.classes_ = np.array([int(label) for label in labels]) if numbered else predictor.names
        return self

    def _warned(self) -> Self:
        for warning in warnings_of(self.predictor_) + contradictions(self.predictor_):
            logging.getLogger("polytag").warning(warning)
        return self

    def _fitted(self) -> Predictor:
        if not hasattr(self, "predictor_"):
            raise NotFittedError("This Tagger is not fitted yet. Call fit, or use polytag.load.")
        return self.predictor_


def load(path: str | os.PathLike[str]) -> Tagger:
    """Open a model file as a fitted `Tagger`."""
    return _wrapping(Predictor.load(path))


def _wrapping(predictor: Predictor) -> Tagger:
    record = predictor.record
    tagger = Tagger(
        model=record.model,
        optimize=str(predictor.decisions.goal),
        rules=record.rules.to_json() or None,
        random_state=record.seed,
        min_count=record.min_count,
        settings=record.settings or None,
    )
    return tagger._holding(predictor)


def _examples(X: Any, y: Any, columns: Sequence[str] | None = None) -> tuple[Examples, Form]:
    texts = as_texts(X)
    targets, form = label_matrix(y, columns)
    if len(texts) != len(targets):
        raise DataError(f"There are {len(texts):,} texts and {len(targets):,} rows of labels. Give one for each.")
    return Examples(texts, targets), form
