"""From labelled texts to a predictor: clean the tags, split, train a model, tune its decisions, estimate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from polytag import __version__, settings
from polytag.arrays import Floats, Mask
from polytag.data.label_names import LabelNames, label_descriptions
from polytag.data.phrases import listed
from polytag.data.splits import Split, fingerprints, first_copies, newest
from polytag.decide import tuning
from polytag.decide.constraints import Constraints
from polytag.decide.goals import Goal
from polytag.decide.heldout import HeldOut
from polytag.decide.rules import Rules
from polytag.errors import DataError, SettingError
from polytag.evaluate.intervals import estimate
from polytag.evaluate.metrics import Tally
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.memory import check_fits
from polytag.models.job import Checkpoint, Job, Progress, Trained
from polytag.models.presets import preset
from polytag.predictor import Predictor, Record
from polytag.texts import Texts, batches, joined, taken

_ROWS_TO_SHOW_A_MINIMUM = 500


class Examples(NamedTuple):
    texts: Texts
    targets: LabelMatrix
    dates: Floats | None = None

    def take(self, kept: Mask) -> "Examples":
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        dates = None if self.dates is None else self.dates[rows]
        return Examples(taken(self.texts, rows), self.targets.take(rows), dates)

    def cleaned(self, rules: Rules) -> "Examples":
        """Tags renamed and ignored, and without the rows of which nothing is known."""
        return self._replace(targets=rules.cleaned(self.targets)).take(~self.targets.unlabelled)


@dataclass(frozen=True)
class Plan:
    """What to train. Making one checks all that can be checked without the data."""

    model: str = "fast"
    optimize: Goal | None = None
    rules: Rules = field(default_factory=Rules)
    settings: Mapping[str, Any] = field(default_factory=dict)
    min_count: int = 1
    seed: int = 0
    jobs: int | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)  # of labels, which need not be in the data

    def __post_init__(self) -> None:
        model_settings, _ = self.filled_settings()
        if check := getattr(preset(self.model).trainer(), "check", None):
            check(model_settings, list(self.settings))
        for name, value, least in (("min_count", self.min_count, 1), ("seed", self.seed, 0)):
            if not isinstance(value, int | np.integer) or value < least:
                raise SettingError(f"The {name} must be a whole number, {least} or more, not {value!r}.")

    @property
    def goal(self) -> Goal:
        """Published settings come with the paper's own decoding."""
        return self.optimize or Goal("native" if preset(self.model).published_in(self.settings) else "micro-f1")

    def describing(self, label_names: LabelNames, known: Collection[str], encoding: str | None = None) -> "Plan":
        return replace(self, descriptions=label_descriptions(label_names, known, encoding))

    def filled_settings(self) -> list[Any]:
        """The model's settings, and the decisions'."""
        row = preset(self.model)
        return settings.fill(row.with_changes(self.settings), row.trainer().Settings, tuning.Settings)


def silent(stage: str, done: int, total: int) -> None:
    pass


def train(
    examples: Examples,
    plan: Plan,
    dev: Examples | None = None,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> Predictor:
    return train_and_score(examples, plan, dev, progress, checkpoint)[0]


def train_and_score(
    examples: Examples,
    plan: Plan,
    dev: Examples | None,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
    truth: LabelMatrix | None = None,
    scores_only: bool = False,
) -> tuple[Predictor, Trained]:
    """`truth` stands in for the examples' labels in tuning, where those are only a teacher's guesses."""
    model_settings, tuning_settings = plan.filled_settings()
    plan.rules.check_cleaning([*examples.targets.names, *(dev.targets.names if dev else ()), *plan.descriptions])
    zero_shot = bool(plan.descriptions) and not examples.texts and dev is None
    if zero_shot:
        _check_zero_shot(plan)
    dev, set_aside = dev and dev.cleaned(plan.rules), None
    if not zero_shot:
        examples, set_aside = _joined(examples.cleaned(plan.rules), dev)
    texts, all_targets = examples.texts, examples.targets
    targets, notes = _frequent(all_targets, 1 if zero_shot else plan.min_count)
    targets = _with_described(targets, all_targets, plan, notes)
    Constraints.compile(plan.rules, targets.names)  # refuses bad rules before the long work
    plan.rules.own_labels(targets.names)
    batches(texts, 1, 1)  # likewise texts that are too long

    prints = fingerprints(texts)
    split = Split.make(prints, targets, plan.seed, set_aside)
    if len(np.unique(prints[~split.dev])) < 2 and not zero_shot:
        raise DataError("Training needs at least two different texts with known labels. Add more rows.")
    if set_aside is not None and (repeats := int((set_aside & ~split.dev).sum())):
        notes.append(f"{repeats:,} held-out rows repeat a training text, so they were used for training instead.")
    descriptions = {key(name): text for name, text in plan.descriptions.items()}
    job = Job(
        texts, targets, split, model_settings, plan.seed, plan.jobs, progress, checkpoint, descriptions, scores_only
    )
    trainer, work = preset(plan.model).trainer(), f"Training on {len(texts):,} rows and {len(targets.names):,} labels"
    check_fits(trainer.memory(job), work, "Use the fast model at its defaults, fewer rows, or --min-count.")
    trained = trainer.train(job)

    progress("Tuning decisions", 0, 1)
    once = first_copies(prints[trained.held_rows])  # copies of a text are one trial, not many
    marks, _ = (all_targets if truth is None else truth).take(trained.held_rows[once]).truth(targets.names)
    held_out = HeldOut.of(
        trained.held_scores.take(once),
        marks,
        trained.held_roles[once],
        prints[trained.held_rows[once]],
        _fewest_labels(targets),
    )
    tuned = tuning.tune(held_out, targets.names, plan.goal, plan.rules, tuning_settings)
    source = "held-out" if not split.dev.any() else "dev" if dev else "newest"
    source = "none" if zero_shot else source if truth is None else "teacher"
    if dev and split.dev[trained.learnt_rows].any():
        notes.append("The saved model learnt from the dev rows too, so test it on others (--set refit=off stops this).")
    record = Record(
        version=__version__,
        model=plan.model,
        settings={name: plain(value) for name, value in plan.settings.items()},
        chosen=trained.chosen,
        seed=int(plan.seed),
        min_count=int(plan.min_count),
        rules=plan.rules,
        rows=len(trained.learnt_rows),
        label_counts=tuple(targets.take(trained.learnt_rows).counts().tolist()),
        fingerprints=np.unique(prints[trained.learnt_rows]),
        estimate=estimate_of(tuned, source),
        notes=(*notes, *trained.notes),
    )
    return Predictor(targets.names, trained.model, tuned.decisions, held_out, record), trained


def refuse_promises(goal: Goal, rules: Rules, remedy: str) -> None:
    if goal.level is not None or any(own.measure != "threshold" for own in rules.labels):
        raise SettingError(
            f"A precision or recall can be promised only on real labels. {remedy}, or choose another goal."
        )


def _check_zero_shot(plan: Plan) -> None:
    if not preset(plan.model).family.zero_shot:
        raise SettingError(
            f"The model {plan.model} cannot learn from label names alone. Use best, or give labelled rows."
        )
    refuse_promises(plan.goal, plan.rules, "Give labelled rows")


def _with_described(targets: LabelMatrix, given: LabelMatrix, plan: Plan, notes: list[str]) -> LabelMatrix:
    """With the described labels that no row has."""
    if plan.descriptions and not preset(plan.model).family.reads_names:
        notes.append(f"The model {plan.model} makes no use of label names; fast and best do.")
        return targets
    described, known = plan.rules.cleaned(LabelMatrix.from_rows([], plan.descriptions)), set(map(key, given.names))
    new = [name for name in described.names if key(name) not in known]
    if new and len(targets):
        if len(new) == len(described.names):
            raise DataError(
                f"None of the label names ({listed(new)}) is a label of the data ({listed(given.names)}). "
                f"Begin each line with a label as the data spell it, such as `{given.names[0]}: what it means`."
            )
        notes.append(f"No row has these labels, so only their names and descriptions teach them: {listed(new)}.")
    return targets.aligned([*targets.names, *new]) if new else targets


def _joined(examples: Examples, dev: Examples | None) -> tuple[Examples, Mask | None]:
    """All the rows, and which of them are set aside."""
    if not len(examples.texts) or not examples.targets.present.nnz:
        raise DataError("No row has a label, so there is nothing to learn. Check which column holds the labels.")
    if dev is None:
        if examples.dates is None:
            return examples, None
        set_aside = newest(examples.dates)
        if not set_aside.any():
            raise DataError("Every row has the same date, so none is newest. Choose another column for --date.")
        return examples, set_aside
    if examples.dates is not None:
        raise SettingError("--dev and --date each choose the held-out rows. Give one of them.")
    if not dev.targets.aligned(examples.targets.names).present.nnz:
        raise DataError("No dev row has any of the training labels. Check that both name their labels alike.")
    both = Examples(joined(examples.texts, dev.texts), LabelMatrix.stack([examples.targets, dev.targets]))
    return both, np.arange(len(both.texts)) >= len(examples.texts)


def _frequent(targets: LabelMatrix, min_count: int) -> tuple[LabelMatrix, list[str]]:
    """A label with no examples stays unless a minimum is asked for: an indicator matrix keeps its columns."""
    counts = targets.counts()
    if min_count == 1 or counts.min() >= min_count:
        return targets, []
    if counts.max() < min_count:
        raise DataError(f"No label has {min_count} examples; the commonest has {counts.max()}. Lower --min-count.")
    kept = [name for name, count in zip(targets.names, counts, strict=True) if count >= min_count]
    dropped = len(targets.names) - len(kept)
    note = f"Dropped {dropped:,} of {len(counts):,} labels for having under {min_count} examples. They count as misses."
    return targets.aligned(kept), [note]


def _fewest_labels(targets: LabelMatrix) -> int:
    """In a small file, every row may have several labels by chance."""
    fewest = int(targets.sizes().min()) if len(targets) else 0
    return fewest if len(targets) >= _ROWS_TO_SHOW_A_MINIMUM else min(fewest, 1)


def estimate_of(tuned: tuning.Tuned, source: str) -> dict[str, Any]:
    return {"source": source} | estimate(Tally.of(tuned.truth, tuned.predicted))


def plain(value: Any) -> Any:
    return value if isinstance(value, bool | int | float | None) else str(value)
