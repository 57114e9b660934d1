"""New decisions for a model that is already trained."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from polytag import settings
from polytag.arrays import Array, Mask
from polytag.data.splits import Split, fingerprints, first_copies
from polytag.decide import tuning
from polytag.decide.constraints import Constraints
from polytag.decide.goals import Goal
from polytag.decide.heldout import HeldOut
from polytag.decide.rules import Rules
from polytag.errors import DataError, SettingError
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.models.presets import preset
from polytag.predictor import Predictor
from polytag.scores import Role
from polytag.training import Examples, estimate_of, plain, refuse_promises

_FEWEST_TUNING_ROWS = 20
_ROWS_TO_TUNE_ALONE = 500


def retune(
    predictor: Predictor,
    goal: Goal | None = None,
    rules: Rules | None = None,
    examples: Examples | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Predictor:
    """New decisions for the same model, from its own held-out scores or from `examples`. None keeps the old."""
    record = predictor.record
    rules = record.rules if rules is None else _with_old_cleaning(rules, predictor)
    tunable = {setting.name for setting in fields(tuning.Settings)}
    used = preset(record.model).with_changes(record.settings)
    kept = {name: value for name, value in used.items() if name in tunable}
    (tuning_settings,) = settings.fill({**kept, **(changes or {})}, tuning.Settings)
    Constraints.compile(rules, predictor.labels)
    held_out, source = predictor.held_out, record.estimate["source"]
    if examples is not None:
        held_out, source = _scored(predictor, examples.cleaned(rules)), "given"
    goal = goal or predictor.decisions.goal
    if source in ("none", "teacher"):
        refuse_promises(goal, rules, "Give `polytag tune` a file of labelled rows")
    tuned = tuning.tune(held_out, predictor.labels, goal, rules, tuning_settings)
    given = record.settings | {name: plain(value) for name, value in (changes or {}).items()}
    record = replace(record, rules=rules, settings=given, estimate=estimate_of(tuned, source))
    return replace(predictor, decisions=tuned.decisions, held_out=held_out, record=record)


def _with_old_cleaning(rules: Rules, predictor: Predictor) -> Rules:
    """The model's labels came from its `rename` and `ignore`, so those stay, and new ones must fit them."""
    old = predictor.record.rules
    merged = replace(rules, rename=old.rename | rules.rename, ignore=tuple(dict.fromkeys(old.ignore + rules.ignore)))
    labels = LabelMatrix.from_rows([predictor.labels])
    if changed := set(map(key, labels.names)) - set(map(key, merged.cleaned(labels).names)):
        raise SettingError(
            f"These rules rename or ignore {min(changed)!r}, which the model has learnt. That needs a new model: "
            "give the rules to `polytag train`."
        )
    return merged


def new_rows(predictor: Predictor, prints: Array, remedy: str) -> Mask:
    """Those that can tune it: the model is too sure of texts that it learnt from."""
    new = ~np.isin(prints, predictor.record.fingerprints) & first_copies(prints)
    if new.sum() < _FEWEST_TUNING_ROWS:
        raise DataError(
            f"Tuning needs at least {_FEWEST_TUNING_ROWS} labelled texts that the model did not learn from, and "
            f"these data have {new.sum()}. {remedy}"
        )
    return new


def _scored(predictor: Predictor, examples: Examples) -> HeldOut:
    prints = fingerprints(examples.texts)
    new = new_rows(predictor, prints, "Give new rows, or leave DATA out to use the model's own held-out scores.")
    texts, targets, _ = examples.take(new)
    known = targets.aligned(predictor.labels)
    if not known.present.nnz:
        raise DataError("No row has any of the model's labels. Check that the data name their labels alike.")
    scores = predictor.model.shortlists(texts, None)
    roles = Role.by_position(Split.make(prints[new], targets, predictor.record.seed).position)
    _, again, before = np.intersect1d(prints[new], predictor.held_out.prints, return_indices=True)
    roles[again] = predictor.held_out.roles[before]
    fewest = min(predictor.held_out.fewest_labels, int(known.sizes().min()))
    held_out = HeldOut.of(scores, targets.truth(predictor.labels)[0], roles, prints[new], fewest)
    return held_out if len(roles) >= _ROWS_TO_TUNE_ALONE else held_out.helped_by(predictor.held_out)
