"""Texts and their labels, as read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polytag.data.arrays import is_blank
from polytag.data.options import Trained
from polytag.data.phrases import counted, listed
from polytag.labels.matrix import LabelMatrix


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    text_array: pa.LargeStringArray
    targets: LabelMatrix
    dates: NDArray[np.float64] | None = None  # (rows,) larger is newer
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    one_column_per_label: bool = False  # so a label with no column is unknown, not absent
    sources: tuple[str, ...] = ()
    layout: str = ""
    ignored_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was skipped, mended or merged
    table: pa.Table | None = None  # if the reader was asked to keep it: each row's number, then every input column

    @cached_property
    def texts(self) -> list[str]:
        return list(self.text_array.to_pylist())

    @cached_property
    def labels(self) -> list[list[str]]:
        return self.targets.to_rows()

    def __len__(self) -> int:
        return len(self.text_array)

    def __repr__(self) -> str:
        return f"<Dataset of {counted(len(self), 'row')} and {counted(len(self.targets.names), 'label')}>"

    def as_hint(self) -> Trained:
        """For reading dev and test files the way this one was read."""
        return Trained(self.text_columns, self.label_columns, self.targets.names)

    def rows_without_labels(self) -> int:
        return int(((self.targets.sizes() == 0) & ~self.targets.unlabelled).sum())

    def summary(self) -> list[str]:
        """What was read, in a few plain lines."""
        size = f"{counted(len(self), 'row')} and {counted(len(self.targets.names), 'label')}"
        lines = [f"Read {size} from {listed(self.sources)}." if self.sources else f"Read {size}."]
        if self.text_columns:
            text = " + ".join(self.text_columns)
            lines.append(f"Text: {text}. Labels: {listed(self.label_columns)} ({self.layout}).")
        if self.ignored_columns:
            lines.append(f"Ignored columns: {listed(self.ignored_columns, 12)}.")
        lines += self.notes
        if empty := int(is_blank(self.text_array).sum()):
            lines.append(f"Empty texts: {counted(empty, 'row')}.")
        if bare := self.rows_without_labels():
            lines.append(
                f"No label: {counted(bare, 'row')}, taken as examples that no label fits. "
                "If they are just not labelled yet, give --blank unknown."
            )
        if unlabelled := int(self.targets.unlabelled.sum()):
            lines.append(f"Not labelled yet: {counted(unlabelled, 'row')}, neither learnt from nor scored.")
        if self.targets.unknown.nnz:
            lines.append(f"Unknown: {counted(self.targets.unknown.nnz, 'mark')}, counted as neither yes nor no.")
        return lines
