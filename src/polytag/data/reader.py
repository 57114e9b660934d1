"""From the user's files to a dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from polytag.data.arrays import numbers, take
from polytag.data.columns import Column, chosen, columns_of, named
from polytag.data.dataset import Dataset
from polytag.data.dates import read_dates
from polytag.data.folders import Folder
from polytag.data.formats import Expected, with_rows
from polytag.data.labelling import labels_from, labels_in, unlabelled
from polytag.data.long_format import first_lines, long_groups, merged, merged_lines
from polytag.data.options import NO_HINT, ReadOptions, Trained
from polytag.data.phrases import counted
from polytag.data.table import Table, stacked, stacked_data
from polytag.data.text_columns import joined_text, text_columns
from polytag.data.vocabulary import CORRECTED, PREDICTED
from polytag.errors import DataError, SettingError
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.memory import check_fits

Columns = str | int | Sequence[str | int] | None

_CHUNK_BATCHES = 8


def read(
    *paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    text: Columns = None,
    labels: Columns = None,
    label_sep: str | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    blank: Literal["none", "unknown"] = "none",
    date: str | int | None = None,
) -> Dataset:
    """Read labelled texts from one or more files, working out the format, the columns and the layout.

    A column is a name or a 1-based number. `blank` says what a row with no labels means: that none
    applies, or that it has not been labelled. The result has `.texts` and `.labels`, ready for `fit`.
    """
    options = ReadOptions(
        _columns(text),
        _columns(labels),
        label_sep,
        None if labels_file is None else Path(labels_file),
        encoding,
        blank,
        None if date is None else str(date),
    )
    return read_dataset([path for given in paths for path in _paths(given)], options)


def _paths(given: object) -> list[Path]:
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if isinstance(given, list | tuple):
        return [path for each in given for path in _paths(each)]
    raise DataError(
        f"read takes the names of files, not a {type(given).__name__}. "
        "Texts and labels that are in memory go straight to Tagger.fit."
    )


def _columns(given: Columns) -> tuple[str, ...]:
    if given is None:
        return ()
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given))


def read_dataset(paths: Sequence[Path], options: ReadOptions, trained: Trained = NO_HINT) -> Dataset:
    if not paths:
        raise DataError("There is nothing to read. Name at least one file.")
    if options.blank not in ("none", "unknown"):
        raise SettingError(f"--blank is {options.blank!r}. Give none or unknown.")
    folders, parts = list(map(Folder, paths)), list[Dataset]()
    files = [(folder, file) for folder in folders for file in folder.files]
    if options.labels_file:
        files = [pair for pair in files if pair[1].resolve() != options.labels_file.resolve()] or files
    for folder, file in files:
        if tables := list(folder.batches(file, _expected(options, trained))):
            parts.append(_dataset_of(with_rows(stacked(tables)), options, trained))
            if len(parts) == 1:
                _check_all_fit(parts[0], file, [other for _, other in files])
            # Later files follow the first, so that a small one is not judged on its own few rows.
            trained = parts[0].as_hint() if trained == NO_HINT else trained
    for folder in folders:
        folder.check_any_rows()
    return _finished(_combined(parts) if len(parts) > 1 else parts[0], options)


def _check_all_fit(first: Dataset, file: Path, files: Sequence[Path]) -> None:
    """Judged by the first file of the kind. Joining the texts takes a second copy."""
    size = sum(other.stat().st_size for other in files if other.suffix == file.suffix and other.is_file())
    needed = 2 * first.text_array.nbytes * size / max(1, file.stat().st_size) if len(files) > 1 else 0
    check_fits(needed, f"Reading {len(files):,} files", "Give some of them: a few million rows are usually plenty.")


def read_chunks(path: Path, options: ReadOptions, trained: Trained) -> Iterator[Dataset]:
    """In parts of bounded size, unless lines far apart may belong together."""
    if options.labels_file:
        yield read_dataset([path], options, trained)
        return
    folder = Folder(path)
    for shard in folder.files:
        batches, first = folder.batches(shard, _expected(options, trained)), True
        while tables := list(islice(batches, _CHUNK_BATCHES)):
            dataset = _dataset_of(with_rows(stacked(tables)), options, trained)
            if first and len(dataset) < sum(map(len, tables)) and (rest := list(batches)):  # one line a label
                dataset = _dataset_of(stacked(tables + rest), options, trained)
            yield _finished(dataset, options)
            # Later rows are read as the first were.
            trained, first = replace(dataset.as_hint(), label_names=trained.label_names), False
    folder.check_any_rows()


def _finished(dataset: Dataset, options: ReadOptions) -> Dataset:
    if options.blank == "unknown":
        dataset = replace(dataset, targets=unlabelled(dataset.targets, dataset.targets.sizes() == 0))
    return _with_every_date(dataset)


def _expected(options: ReadOptions, trained: Trained) -> Expected:
    wanted = (options.text or trained.text_columns) + (() if options.labels_file else options.labels)
    return Expected("texts" if options.labels_file else "texts and labels", wanted, options.encoding)


def _dataset_of(table: Table, options: ReadOptions, trained: Trained) -> Dataset:
    columns, path = columns_of(table), table.origin.name
    dated = chosen(columns, [options.date], "--date")[:1] if options.date else []
    given = [] if options.labels_file or named(columns, CORRECTED) else chosen(columns, options.labels, "--labels")
    text = text_columns(columns, options, trained, dated + given)
    if both := [column for column in text if column in given]:
        raise DataError(f"Column {both[0]} of {path} cannot be both text and labels. Check --text and --labels.")
    if not any(len(column.filled) for column in text):
        raise DataError(f"Column {text[0]} of {path} is empty in every row. Choose the text with --text.")
    if options.labels_file:
        labelling = labels_from(options.labels_file, columns, text, options, trained)
    else:
        labelling = labels_in(columns, text + dated, options, trained)
    used = [*text, *dated, *labelling.columns.all, *labelling.also_used]
    positions = {column.position for column in used if column.table is table}
    ignored = [column for column in columns if column.position not in positions and not column.is_nested]
    dataset = Dataset(
        joined_text(text),
        labelling.targets,
        read_dates(dated[0]) if dated else None,
        tuple(column.own_name for column in text),
        tuple(column.name for column in labelling.columns.all),
        not labelling.columns.names,
        (path,),
        labelling.layout,
        tuple(str(column) for column in ignored if column.name or len(column.filled)),
        (*table.origin.remarks(), *labelling.notes),
        _numbered(table.data) if options.keep_table else None,
    )
    may_be_long = len(labelling.columns.all) == 1 and not labelling.columns.marks and not options.labels_file
    is_flat = labelling.layout != "lists" and dataset.label_columns not in ((PREDICTED,), (CORRECTED,))
    return _long_lines_merged(dataset, ignored) if may_be_long and is_flat else dataset


def _numbered(data: pa.Table) -> pa.Table:
    """With the rows' numbers first, so that they go wherever the rows do."""
    return data.add_column(0, "polytag row", numbers(np.arange(len(data)) + 1))


def _long_lines_merged(dataset: Dataset, others: Sequence[Column]) -> Dataset:
    groups = long_groups(dataset.text_array, dataset.targets, others)
    if groups is None:
        return dataset
    first = first_lines(groups)
    return replace(
        dataset,
        text_array=take(dataset.text_array, first),
        targets=merged(dataset.targets, np.arange(len(groups)), groups, len(first)),
        dates=None if dataset.dates is None else dataset.dates[first],
        table=None if dataset.table is None else merged_lines(dataset.table, groups, keep=1),
        layout=f"one line a label: {counted(len(groups), 'line')} merged into {counted(len(first), 'row')}",
    )


def _combined(parts: list[Dataset]) -> Dataset:
    dates = [part.dates for part in parts if part.dates is not None]
    return Dataset(
        pa.concat_arrays([part.text_array for part in parts]),
        LabelMatrix.stack([part.targets for part in parts], [part.one_column_per_label for part in parts]),
        np.concatenate(dates) if dates else None,
        parts[0].text_columns,
        _union(part.label_columns for part in parts),
        all(part.one_column_per_label for part in parts),
        tuple(chain.from_iterable(part.sources for part in parts)),
        "; ".join(_union([part.layout] for part in parts)),
        _union(part.ignored_columns for part in parts),
        tuple(f"{part.sources[0]}: {note}" for part in parts for note in _own_notes(part, parts[0])),
        None if parts[0].table is None else stacked_data([part.table for part in parts]),
    )


def _own_notes(part: Dataset, first: Dataset) -> tuple[str, ...]:
    if list(map(key, part.text_columns)) == list(map(key, first.text_columns)):
        return part.notes
    return (f"Text: {' + '.join(part.text_columns)}.", *part.notes)


def _union(groups: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _with_every_date(dataset: Dataset) -> Dataset:
    if dataset.dates is None or not (blank := np.isnan(dataset.dates)).any():
        return dataset
    note = f"No date: {counted(int(blank.sum()), 'row')}, taken as the oldest."
    dates = np.where(blank, np.nanmin(dataset.dates) - 1, dataset.dates)
    return replace(dataset, dates=dates, notes=(*dataset.notes, note))
