"""A folder of shards: which of its files are data, and reading them as parts of one table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from polytag.data.formats import Expected, read_batches
from polytag.data.table import Table
from polytag.data.vocabulary import CORRECTED, PREDICTED
from polytag.errors import DataError
from polytag.labels.names import key as label_key

_SHARD = re.compile(
    r"(.*\.(csv|tsv|tab|psv|txt|json|jsonl|ndjson|parquet|xlsx|xls|ods)|part-[^.]*)(\.gz)?", re.IGNORECASE
)
_NUMBERS = re.compile(r"[\d\s,-]+")
_BESIDE_DATA = re.compile(r"[._]|~\$|readme|licen[cs]e", re.IGNORECASE)


def shards(path: Path) -> list[Path]:
    """A file by itself, or a folder's data files at any depth, with `part-2` before `part-10`."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and _SHARD.fullmatch(file.name)
        and not any(map(_BESIDE_DATA.match, file.relative_to(path).parts))
    ]
    if not found:
        raise DataError(f"The folder {path} has no CSV, TSV, Excel, JSON, Parquet or text files. Check its name.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix()))


class Folder:
    """A file stands for itself, and is read as it is."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, shards(path)
        self._first: Table | None = None

    def batches(self, file: Path, expected: Expected) -> Iterator[Table]:
        """None from an empty shard, which Spark often writes."""
        if file == self.path:
            yield from read_batches(file, expected)
            return
        for table in filter(len, read_batches(file, expected)):
            if self._first is None:
                self._first = replace(table, data=pa.Table.from_batches([], table.data.schema))
            _refuse_outputs(self._first, table)
            if table.origin.plain_lines and not self._first.origin.plain_lines:
                table.origin.notes[:] = ["Read as one text a line. If it is not data, move it out of the folder."]
            numbered = any(map(_NUMBERS.fullmatch, expected.columns))  # then each file's own order counts
            yield table if numbered else replace(table, data=_laid_out(table.data, self._first.data.column_names))

    def check_any_rows(self) -> None:
        """Once all has been read."""
        if self._first is None and self.files != [self.path]:
            raise DataError(f"No file in {self.path} has any rows. Check that the export finished.")


def _refuse_outputs(*tables: Table) -> None:
    """What `predict` or `audit` wrote repeats the rows of its input. What `suggest` wrote has new ones."""
    names = [table.data.column_names for table in tables]
    outputs = [("suspicion" if CORRECTED in own else PREDICTED) in own for own in names]
    if any(outputs) and not all(outputs):
        raise DataError(
            f"{tables[outputs.index(True)].origin.name} looks like polytag's own output, and the files beside it do "
            "not, so its rows would count twice. Move it out of the folder, or name the files to read."
        )


def _laid_out(data: pa.Table, names: list[str]) -> pa.Table:
    """With the columns that it shares with `names` spelt and ordered as those are."""
    place = {label_key(name): at for at, name in enumerate(names)}
    keys = list(map(label_key, data.column_names))
    if data.column_names == names or len(place) < len(names) or len(set(keys)) < len(keys):
        return data
    order = sorted(range(len(keys)), key=lambda at: place.get(keys[at], len(names)))
    spelt = [names[place[key]] if key in place else own for key, own in zip(keys, data.column_names, strict=True)]
    return data.rename_columns(spelt).select(order)
