"""`polytag predict`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polytag.cli.options import Jobs, ModelFile, Output, Reading, hint_of
from polytag.cli.output import note, progress_bar, say, say_table
from polytag.cli.wording import note_warnings
from polytag.errors import SettingError

if TYPE_CHECKING:
    from polytag.predictor import Prediction, Predictor

_CELLS = 1 << 23  # of probabilities, held at once
_SCORES_SHOWN = 20


def predict(
    model: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Texts to tag, or - for standard input.")
    ] = None,
    given: Annotated[
        list[str] | None, typer.Option("--input", metavar="TEXT", help="A text to tag. Repeatable.")
    ] = None,
    output: Output = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each label's probability, and confidence.")] = False,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="Give the K most probable labels.")] = None,
    review_below: Annotated[
        float | None,
        typer.Option(metavar="P", min=0, max=1, help="Set needs_review where confidence is under P."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Tag texts: every row and column is kept, and predicted_labels is added.

    Without -o, CSV goes to standard output.
    """
    from polytag.predictor import Predictor

    if given and data:
        raise SettingError("Give DATA or --input, not both.")
    if not given and not data and sys.stdin.isatty():
        raise SettingError('Give a file to tag, or --input "a text", or - to read standard input.')
    predictor = Predictor.load(model)
    note_warnings(predictor)

    def run(texts: list[str]) -> "Prediction":
        return predictor.run(texts, scores=scores, confidence=scores or review_below is not None, top=top, jobs=jobs)

    if given and not output:
        _show(predictor, run(given), review_below)
        return
    from polytag.added import added_columns
    from polytag.data.arrays import is_blank
    from polytag.data.phrases import counted
    from polytag.data.stream import TextBatch, stream_texts
    from polytag.data.writer import check_table_output, open_writer

    check_table_output(output, [model, data])
    source = sys.stdin.buffer if data is None or str(data) == "-" else data
    batches = [TextBatch.from_texts(given)] if given else stream_texts(source, reading.options(), hint_of(predictor))
    rows = empty = 0
    step = max(1, _CELLS // predictor.model.candidates) if scores else sys.maxsize
    shows_progress = output is not None or not sys.stdout.isatty()
    with open_writer(output, predictor.labels) as writer, progress_bar(shows_progress) as progress:
        for batch in batches:
            empty += int(is_blank(batch.texts).sum())
            for part in batch.cut(step):
                writer.write(part, added_columns(predictor.labels, run(part.texts.to_pylist()), review_below))
                rows += len(part)
                progress(f"Tagged {rows:,} rows", 0, 0)
    note(*batch.notes)
    if empty:
        note(f"Empty texts: {counted(empty, 'row')}. Any labels there are the model's guess with nothing to go on.")
    if output:
        note(f"Wrote {rows:,} rows to {output}, tagged from {' + '.join(batch.text_columns)}.")


def _show(predictor: "Predictor", prediction: "Prediction", review_below: float | None) -> None:
    sets, scores, confidence = prediction
    for row, labels in enumerate(sets.named(predictor.names)):
        say("|".join(labels))
        if not labels:
            note("No label applies. --scores shows how close each came.")
        if confidence is not None:
            review = review_below is not None and confidence[row] < review_below
            say(f"  confidence {confidence[row]:.3f}" + ", needs review" * bool(review))
        if scores is not None:
            (best,) = scores.take(slice(row, row + 1)).named(predictor.labels, max(_SCORES_SHOWN, len(labels)))
            say_table(["label", "probability"], best.items())
