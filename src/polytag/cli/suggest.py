"""`polytag suggest`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from polytag.cli.options import Jobs, ModelFile, Output, Reading, hint_of
from polytag.cli.output import note, progress_bar
from polytag.errors import DataError


def suggest(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Unlabelled texts.")],
    reading: Reading,
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, help="How many rows.")] = 100,
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Pick the rows most worth labelling next: uncertain, unlike each other, and covering rare labels.

    corrected_labels starts as the prediction. Edit it, and train on the result together with your old file. Without
    -o, CSV goes to standard output.
    """
    import numpy as np

    from polytag.added import added_columns, name_lists
    from polytag.data.arrays import numbers, strings, take
    from polytag.data.corrections import written
    from polytag.data.stream import stream_texts
    from polytag.data.table import stacked_data
    from polytag.data.vocabulary import CORRECTED
    from polytag.data.writer import check_table_output, open_writer
    from polytag.inspect.suggest import Pool
    from polytag.predictor import Predictor

    predictor = Predictor.load(model)
    pool, kept, rows, read = Pool(predictor, count, jobs), list[Any](), list[int](), 0
    check_table_output(output, [model, data])
    with progress_bar() as progress:
        for batch in stream_texts(data, reading.options(), hint_of(predictor)):
            held = pool.add(batch.texts.to_pylist())
            kept, rows = [take(stacked_data([*kept, batch.table]), held)], [*rows, *range(read, read + len(batch))]
            rows, read = [rows[at] for at in held], read + len(batch)
            progress(f"Scored {read:,} rows", 0, 0)
        chosen = pool.chosen()
    texts = [pool.texts[at] for at in chosen]
    if not texts:
        raise DataError(f"{data} has no text that the model has not learnt from. Give unlabelled texts.")
    prediction = predictor.run(texts, confidence=True, jobs=jobs)
    added, editable = added_columns(predictor.labels, prediction, None), prediction.sets.named(predictor.names)
    added = {
        "row": numbers(np.array(rows, np.int64)[chosen] + 1),
        **added,
        CORRECTED: name_lists(list(map(written, editable))),
    }
    with open_writer(output, predictor.labels) as writer:
        writer.write_for_labelling(replace(batch, table=take(kept[0], chosen), texts=strings(texts)), added)
    note(
        *batch.notes, f"Chose {len(texts):,} of {read:,} rows, leaving out copies and texts that the model learnt from."
    )
    if output:
        note(f"Wrote {output}. Check {CORRECTED} in every row, then train on it together with your old file.")
