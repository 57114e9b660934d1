"""`polytag audit`"""

from polytag.cli.options import DataFile, ModelName, Output, Reading, Training
from polytag.cli.output import command_line, note, progress_bar
from polytag.cli.train import examples_of
from polytag.errors import SettingError


def audit(
    data: DataFile, training: Training, reading: Reading, output: Output = None, model: ModelName = "fast"
) -> None:
    """Find labels that are probably wrong or missing.

    Every row is written, the most suspect first. Edit corrected_labels, which starts as the row's own labels, and
    train on the result. Without -o, CSV goes to standard output.
    """
    from polytag.added import name_lists
    from polytag.data.arrays import numbers, take
    from polytag.data.corrections import written
    from polytag.data.stream import TextBatch
    from polytag.data.vocabulary import CORRECTED
    from polytag.data.writer import check_table_output, open_writer
    from polytag.inspect import audit as auditing

    if training.dev or training.date:
        raise SettingError("audit holds out every row in turn, so it takes neither --dev nor --date.")
    plan = training.plan(model)
    check_table_output(output, [data, *training.inputs(), reading.labels_file])
    dataset = reading.read([data], keep_table=True)
    note(*dataset.summary())
    plan = plan.describing(training.label_names, dataset.targets.names, reading.encoding)
    with progress_bar() as progress:
        found = auditing.audit(examples_of(dataset), plan, progress)
    order = found.order()
    assert dataset.table is not None
    lists = {"add": found.add, "remove": found.remove, CORRECTED: list(map(written, dataset.labels))}
    added = {"row": take(dataset.table.column(0), order), "suspicion": numbers(found.suspicion[order].round(3))}
    added |= {name: take(name_lists(rows), order) for name, rows in lists.items()}
    with open_writer(output, dataset.targets.names) as writer:
        batch = TextBatch(
            take(dataset.table.remove_column(0), order), take(dataset.text_array, order), dataset.text_columns
        )
        writer.write_for_labelling(batch, added)
    likely, proposed = (found.suspicion > 0.5).sum(), (found.suspicion >= auditing.PROPOSE_FROM).sum()
    note(f"Rows with a proposed change: {proposed:,}. Of those, likelier wrong than right: {likely:,}.")
    if output:
        columns = [word for name in dataset.text_columns if reading.text for word in ("--text", name)]
        note(
            f"Wrote {output}. Edit {CORRECTED} where you agree, and then:",
            "  " + command_line("train", output, *columns),
        )
