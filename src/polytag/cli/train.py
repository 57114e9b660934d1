"""`polytag train`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polytag.cli.options import DATA, MODELS, Reading, Training
from polytag.cli.output import command_line, note, progress_bar, say
from polytag.cli.wording import note_warnings, say_quality
from polytag.errors import SettingError
from polytag.launch import is_first_process

if TYPE_CHECKING:
    from polytag.data.dataset import Dataset
    from polytag.models.job import Checkpoint
    from polytag.predictor import Predictor
    from polytag.training import Examples, Plan

ModelOutput = Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")]


def train(
    training: Training,
    reading: Reading,
    data: Annotated[list[Path] | None, typer.Argument(metavar="DATA", help=DATA)] = None,
    output: ModelOutput = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help=f"{MODELS} Default: fast.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a neural training that was cut off.")] = False,
) -> None:
    """Train a tagger, and estimate how good it is.

    Without -o, `tickets.csv` gives `tickets.polytag` in the current folder. With --label-names and no DATA, the
    tagger works from the names alone.
    """
    from polytag.data.checks import many_one_offs
    from polytag.models.job import Checkpoint
    from polytag.models.presets import preset

    source = data[0] if data else training.label_names
    if source is None or (not data and (training.dev or training.date)):
        raise SettingError("Give a file of texts and their labels: polytag train DATA.")
    model = model or ("fast" if data else "best")
    plan = training.plan(model)
    output = output or Path(f"{Path(source.absolute().name.removesuffix('.gz')).stem}.polytag")
    check_model_output(output, [*(data or ()), *training.inputs(), reading.labels_file])
    if not data:
        _zero_shot(plan.describing(source, (), reading.encoding), output)
        return
    checkpoint = (
        Checkpoint(output.with_name(f"{output.name}.checkpoint"), resume) if preset(model).family.resumes else None
    )
    if checkpoint and is_first_process():
        checkpoint.check()
    dataset = reading.read(data, date=training.date)
    note(*dataset.summary())
    plan = plan.describing(training.label_names, dataset.targets.names, reading.encoding)
    if plan.min_count == 1 and (one_offs := many_one_offs(plan.rules.cleaned(dataset.targets))):
        note(one_offs.message)
    dev = reading.read_beside(training.dev, dataset) if training.dev else None
    if dev is not None:
        note(dev.summary()[0])
    predictor = trained(dataset, plan, dev, checkpoint)
    save_and_report(predictor, output)
    if checkpoint and is_first_process():
        checkpoint.discard()


def _zero_shot(plan: "Plan", output: Path) -> None:
    from polytag import training
    from polytag.data.phrases import counted, listed
    from polytag.labels.matrix import LabelMatrix

    note(f"Read {counted(len(plan.descriptions), 'label')}: {listed(map(repr, plan.descriptions), 12)}.")
    with progress_bar() as progress:
        predictor = training.train(training.Examples([], LabelMatrix.from_rows([])), plan, None, progress)
    save_and_report(predictor, output)


def check_model_output(output: Path, inputs: list[Path | None]) -> None:
    from polytag.files import check_output
    from polytag.store import check_replaceable

    check_output(output, [path for path in inputs if path and not path.is_dir()])  # no model is a shard
    check_replaceable(output)


def examples_of(dataset: "Dataset", labels: tuple[str, ...] = ()) -> "Examples":
    """Where each label has its own column, any of `labels` that has none is unknown."""
    from polytag.data.text_array import TextArray
    from polytag.training import Examples

    targets = dataset.targets.unknown_beyond(labels) if dataset.one_column_per_label else dataset.targets
    return Examples(TextArray(dataset.text_array), targets, dataset.dates)


def trained(
    dataset: "Dataset", plan: "Plan", dev: "Dataset | None" = None, checkpoint: "Checkpoint | None" = None
) -> "Predictor":
    from polytag import training

    examples = examples_of(dataset, dev.targets.names if dev else ())
    held_out = examples_of(dev, dataset.targets.names) if dev else None
    with progress_bar() as progress:
        predictor = training.train(examples, plan, held_out, progress, checkpoint)
    record = replace(predictor.record, text_columns=dataset.text_columns, label_columns=dataset.label_columns)
    note(*record.notes)
    return replace(predictor, record=record)


def save_and_report(predictor: "Predictor", output: Path) -> None:
    from polytag.describe import contradictions, describe

    if not is_first_process():
        return
    predictor.save(output)
    note_warnings(predictor)
    note(*(f"Warning: {warning}" for warning in contradictions(predictor)))
    say(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    say_quality(describe(predictor))
    say("Next:", "  " + command_line("predict", output, "--input", "a new text"))
    say("  " + command_line("predict", output, "NEW.csv", "-o", "tagged.csv"))
