"""`polytag distill`"""

from pathlib import Path
from typing import Annotated

import typer

from polytag.cli.options import ModelFile, ModelName, Reading, Training, hint_of
from polytag.cli.output import note, progress_bar
from polytag.cli.train import ModelOutput, check_model_output, examples_of, save_and_report
from polytag.errors import SettingError


def distill(
    teacher: ModelFile,
    data: Annotated[list[Path], typer.Argument(metavar="DATA", help="Texts like those to be tagged. More is better.")],
    training: Training,
    reading: Reading,
    output: ModelOutput = None,
    model: ModelName = "fast",
) -> None:
    """Teach a fast model from a slow one, with texts that need no labels.

    It keeps the teacher's goal and rules. Without -o, `tickets.polytag` gives `tickets-fast.polytag`.
    """
    from polytag import distill as distilling
    from polytag.data.stream import stream_texts
    from polytag.predictor import Predictor

    if training.date:
        raise SettingError(
            "distill uses no labels from DATA, so it has no use for --date. Give labelled rows as --dev."
        )
    plan, predictor = training.plan(model), Predictor.load(teacher)
    output = output or teacher.with_stem(f"{teacher.stem}-{model}")
    check_model_output(output, [teacher, *data, *training.inputs()])
    hint = hint_of(predictor)
    dev = examples_of(reading.read_truth(training.dev, hint), predictor.labels) if training.dev else None
    batches = (batch for path in data for batch in stream_texts(path, reading.options(), hint))
    texts = [text for batch in batches for text in batch.texts.to_pylist()]
    note(f"Read {len(texts):,} texts.")
    with progress_bar() as progress:
        student = distilling.distill(
            predictor, texts, plan.describing(training.label_names, predictor.labels), dev, progress
        )
    save_and_report(student, output)
