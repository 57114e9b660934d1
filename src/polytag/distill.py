"""A quick model, taught by a slow one on texts that nobody has labelled."""

from dataclasses import replace

import numpy as np

from polytag.data.splits import fingerprints
from polytag.decide.goals import Goal
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix
from polytag.labels.sets import LabelSets
from polytag.models.job import Progress
from polytag.predictor import Predictor
from polytag.retuning import new_rows, retune
from polytag.texts import Texts
from polytag.training import Examples, Plan, refuse_promises, silent, train_and_score

_FEWEST_TEXTS = 100


def distill(
    teacher: Predictor, texts: Texts, plan: Plan, dev: Examples | None = None, progress: Progress = silent
) -> Predictor:
    """The student learns the teacher's best guesses. Its decisions are tuned on labels drawn from the teacher's
    probabilities, so that it is no surer than the teacher, or on `dev`, whose labels are real."""
    texts = list(dict.fromkeys(text for text in texts if text.strip()))
    if len(texts) < _FEWEST_TEXTS:
        raise DataError(f"Distilling needs {_FEWEST_TEXTS} different texts, and many thousands to do well. Give more.")
    goal, record = plan.optimize or teacher.decisions.goal, teacher.record
    rules = plan.rules if plan.rules.to_json() else record.rules
    if dev is None:
        refuse_promises(goal, rules, "Give --dev")
    else:
        new_rows(teacher, fingerprints(dev.texts), "The teacher has seen the other --dev rows, so give new ones.")
    plain = replace(rules, labels=(), rename={}, ignore=())
    teacher, rng = retune(teacher, Goal(), plain), np.random.default_rng(plan.seed)
    guessed, drawn, done = [], [], 0
    for part in teacher.parts(texts, scores=True, jobs=plan.jobs):
        scores = part.calibrated()
        guessed.append(part.sets)
        drawn.append(LabelSets.from_mask(rng.logistic(size=scores.logits.shape) < scores.logits, scores.labels))
        progress("Tagging with the teacher", done := done + part.sets.count, len(texts))
    targets, truth = (LabelMatrix.from_sets(LabelSets.stack(sets), teacher.labels) for sets in (guessed, drawn))
    student, _ = train_and_score(
        Examples(texts, targets), replace(plan, optimize=Goal(), rules=plain), None, progress, truth=truth
    )
    # The student has learnt, at one remove, from all that the teacher did.
    inherited = replace(
        student.record,
        rules=replace(plain, rename=record.rules.rename, ignore=record.rules.ignore),
        fingerprints=np.union1d(student.record.fingerprints, record.fingerprints),
        text_columns=record.text_columns,
        label_columns=record.label_columns,
        label_form=record.label_form,
        estimate={"source": "none" if record.estimate["source"] == "none" else "teacher"},
    )
    return retune(replace(student, record=inherited), goal, rules, dev)
