"""A table's labels, whichever layout they are in, and labels kept in a second file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polytag.data.arrays import distinct
from polytag.data.cells import read_cells
from polytag.data.columns import Column, columns_of, named
from polytag.data.formats import Expected, read_table
from polytag.data.label_columns import LabelColumns, label_columns
from polytag.data.long_format import merged
from polytag.data.marks import read_marks
from polytag.data.options import ReadOptions, Trained
from polytag.data.phrases import counted, listed, quoted
from polytag.data.table import Table
from polytag.data.vocabulary import CORRECTED, is_id_name
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix


@dataclass(frozen=True)
class Labelling:
    targets: LabelMatrix
    columns: LabelColumns
    layout: str
    also_used: Sequence[Column] = ()
    notes: list[str] = field(default_factory=list)


def labels_in(columns: Sequence[Column], taken: Sequence[Column], options: ReadOptions, trained: Trained) -> Labelling:
    found = label_columns(columns, taken, options, trained)
    parts = [read_cells(c, options.label_sep, trained.label_names, len(found.names) > 1) for c in found.names]
    if found.marks:
        parts.append((read_marks(found.marks), "one column a label"))
    targets = parts[0][0]
    if len(parts) > 1:
        rows = len(targets)
        lines = np.arange(rows * len(parts))
        targets = merged(LabelMatrix.stack([part for part, _ in parts]), lines, lines % rows, rows)
    labelling = Labelling(targets, found, "; ".join(dict.fromkeys(layout for _, layout in parts)))
    if [column.name for column in found.names] == [CORRECTED]:
        labelling.notes.append(f"Only {CORRECTED} counts as labels. To use another column, delete that one.")
        if lone := [repr(name) for name, count in zip(targets.names, targets.counts(), strict=True) if count <= 1]:
            labelling.notes.append(f"On one row only, so check the spelling: {listed(lone)}.")
    return _without_rejected(labelling, columns)


def unlabelled(targets: LabelMatrix, rows: NDArray[np.bool_]) -> LabelMatrix:
    """The same labels, except that nothing is known of these rows."""
    kept = np.flatnonzero(~rows)
    keep = csr_array((np.ones(len(kept), bool), (kept, kept)), shape=(len(rows), len(rows)))
    present = keep @ targets.present
    present.sort_indices()
    return LabelMatrix(targets.names, present, keep @ targets.unknown, targets.unlabelled | rows)


def _without_rejected(labelling: Labelling, columns: Sequence[Column]) -> Labelling:
    """Prodigy keeps the rows that an annotator rejected or skipped, and says so under "answer"."""
    for column in named(columns, "answer")[:1]:
        if column.share(lambda cell: cell in ("accept", "reject", "ignore")) == 1:
            values, codes = column.distinct
            rejected = np.array([value in ("reject", "ignore") for value in values])[codes]
            return replace(labelling, targets=unlabelled(labelling.targets, rejected), also_used=[column])
    return labelling


def labels_from(
    path: Path, columns: Sequence[Column], text: Sequence[Column], options: ReadOptions, trained: Trained
) -> Labelling:
    """The labels of a second file, joined on a column that both have, or else line by line."""
    table = columns[0].table
    shared = tuple(column.name for column in columns) if table.origin.has_header else ()
    other = read_table(path, Expected("labels", options.labels + shared, options.encoding))
    other_columns = columns_of(other)
    ids = _shared_id(columns, other_columns, text)
    labelling = labels_in(other_columns, ids[1:], options, trained)
    notes = [f"{path}: {remark}" for remark in other.origin.remarks()]
    if not ids:
        targets = _line_by_line(labelling.targets, table, other)
        return replace(labelling, targets=targets, layout=f"{labelling.layout}; from {path}", notes=notes)
    targets = _joined(labelling, ids[0], ids[1], notes)
    layout = f"{labelling.layout}; from {path}, joined on {ids[0]}"
    return Labelling(targets, labelling.columns, layout, ids[:1], notes)


def _shared_id(columns: Sequence[Column], others: Sequence[Column], text: Sequence[Column]) -> list[Column]:
    if not (columns[0].table.origin.has_header and others[0].table.origin.has_header):
        return []
    pairs = [[column, other] for column in columns if column.name for other in named(others, column.name)]
    ids = [[c for c in side if is_id_name(c.name)] for side in (columns, others)]
    if not pairs and len(ids[0]) == len(ids[1]) == 1:
        return [ids[0][0], ids[1][0]]
    pairs = [pair for pair in pairs if is_id_name(pair[0].name) or pair[0] in text or pair[0].variety > 0.9]
    return max(pairs, key=lambda pair: (is_id_name(pair[0].name), len(pair[0].distinct[0])), default=[])


def _line_by_line(targets: LabelMatrix, table: Table, other: Table) -> LabelMatrix:
    rows = len(table)
    if len(other) < rows or targets.sizes()[rows:].any():
        raise DataError(
            f"{table.origin.name} has {counted(rows, 'text')} but {other.origin.name} has labels for "
            f"{len(other):,}. Give each text a line of labels (an empty one for none), "
            "or give both files an id column of the same name."
        )
    return targets.take(np.arange(rows))


def _joined(labelling: Labelling, ours: Column, theirs: Column, notes: list[str]) -> LabelMatrix:
    both = pc.utf8_trim_whitespace(pa.concat_arrays([ours.cells, theirs.cells]))
    values, codes = distinct(pc.replace_substring_regex(both, r"^(\d+)\.0$", r"\1"))
    text_ids, label_ids = codes[: len(ours.cells)], codes[len(ours.cells) :]
    labelled = np.isin(text_ids, label_ids)
    name = theirs.table.origin.name
    if not labelled.any():
        raise DataError(
            f"No {ours} of {ours.table.origin.name}, such as {quoted(ours.cells[0].as_py())}, occurs in "
            f"{name}. Check that the two files belong together."
        )
    if len(strays := np.flatnonzero(~np.isin(label_ids, text_ids))):
        lines = listed(theirs.table.numbers[strays].tolist(), 5)
        notes.append(f"{name}: {counted(len(strays), theirs.table.origin.unit)} matched no text ({lines}).")
    targets = merged(labelling.targets, np.arange(len(label_ids)), label_ids, len(values)).take(text_ids)
    if labelled.all():
        return targets
    # A list of pairs has no way to mention a text with no labels. Any other table has, so it is unfinished.
    lists_pairs = not labelling.columns.marks and len(np.unique(label_ids)) < len(label_ids)
    meaning = "having no labels" if lists_pairs else "not labelled yet"
    notes.append(f"Missing from {name}, and taken as {meaning}: {counted(int((~labelled).sum()), 'text')}.")
    return targets if lists_pairs else unlabelled(targets, ~labelled)
