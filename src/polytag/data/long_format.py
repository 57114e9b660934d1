"""Tables with a line for each pair of text and label."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polytag.data.arrays import as_text, distinct, is_blank, strings, take
from polytag.data.columns import Column
from polytag.data.vocabulary import is_id_name, name_words
from polytag.labels.matrix import LabelMatrix

_PEOPLE = {
    "user",
    "author",
    "customer",
    "annotator",
    "rater",
    "agent",
    "requester",
    "label",
    "tag",
    "category",
}


def long_groups(texts: pa.Array, targets: LabelMatrix, others: Sequence[Column]) -> NDArray[np.int64] | None:
    """(lines,) the row that each line belongs to, numbered by first appearance. None if each is its own."""
    if targets.sizes().max() > 1:
        return None
    values, by_text = distinct(pc.replace_substring(texts, "\xa0", " "))
    if (blank := is_blank(texts)).any() and (outlined := _outline_groups(~blank, others)) is not None:
        return outlined
    if len(values) == len(texts):
        return None
    ids = [column for column in others if _names_a_text(column) and len(column.filled) == len(texts)]
    for column in ids:
        by_id = distinct(column.cells)[1]
        if by_id.max() + 1 < len(texts) and np.array_equal(by_text[first_lines(by_id)][by_id], by_text):
            return by_id
    # Different ids mean different rows, however alike their texts. A bare row counter means nothing.
    if any(column.name and column.distinct[1].max() + 1 == len(texts) for column in ids):
        return None
    return by_text if _repeats_add_labels(by_text, targets) else None


def first_lines(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.unique(groups, return_index=True)[1]


def merged(targets: LabelMatrix, lines: NDArray[np.int64], rows: NDArray[np.int64], size: int) -> LabelMatrix:
    """`size` rows, each with the labels of the lines paired with it."""
    gather = csr_array((np.ones(len(lines), bool), (rows, lines)), shape=(size, len(targets)))
    present = gather @ targets.present
    present.sort_indices()
    unknown = (gather @ targets.unknown) > present
    has_lines = np.bincount(rows, minlength=size) > 0
    informed = np.bincount(rows[~targets.unlabelled[lines]], minlength=size) > 0
    return LabelMatrix(targets.names, present, unknown, has_lines & ~informed)


def _outline_groups(leads: NDArray[np.bool_], others: Sequence[Column]) -> NDArray[np.int64] | None:
    """Where an id and its text are written once, and further labels stand alone on the lines below."""
    for column in filter(_names_a_text, others):
        if leads[0] and np.array_equal(~is_blank(column.cells), leads):
            return np.cumsum(leads) - 1
    return None


def _names_a_text(column: Column) -> bool:
    words = name_words(column.name)
    is_key = not column.name or is_id_name(column.name) or words in (["ticket"], ["case"], ["doc"])
    return is_key and not _PEOPLE.intersection(words)


def _repeats_add_labels(by_text: NDArray[np.int64], targets: LabelMatrix) -> bool:
    """With no id to go by: many texts come again, nearly always with a new label, and usually at once."""
    texts = int(by_text.max()) + 1
    sizes = merged(targets, np.arange(len(by_text)), by_text, texts).sizes()
    repeats = len(by_text) - texts
    with_several = int((sizes > 1).sum())
    if with_several < 2 or np.maximum(sizes - 1, 0).sum() < 0.8 * repeats:
        return False
    adjacent = (by_text[1:] == by_text[:-1]).sum() >= 0.9 * repeats
    return with_several >= (0.02 if adjacent else 0.3) * texts


def merged_lines(table: pa.Table, groups: NDArray[np.int64], keep: int) -> pa.Table:
    """A row for each group. Past the first `keep` columns, cells that differ within a group are joined by `|`."""
    first = first_lines(groups)
    rows = take(table, first)
    for at in range(keep, table.num_columns):
        cells = as_text(table.column(at), table.field(at)).to_pylist()
        values: list[dict[str, None]] = [{} for _ in first]
        for group, cell in zip(groups.tolist(), cells, strict=True):
            values[group][cell] = None
        if max(map(len, values)) > 1:
            rows = rows.set_column(at, table.field(at).name, strings(["|".join(filter(None, own)) for own in values]))
    return rows
