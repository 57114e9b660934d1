"""Any supported input as a stream of tables. Training and prediction both read through here."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pyarrow as pa

from polytag.data.arrays import TEXT, json_field, strings, to_json
from polytag.data.delimited import Dialect, sniff, split_rows
from polytag.data.grid import grid_tables, without_blank_end
from polytag.data.records import is_comment, json_tables
from polytag.data.sources import opened, seekable, text_lines
from polytag.data.table import BATCH_CHARACTERS, BATCH_ROWS, Origin, Table, batched, stacked
from polytag.data.vocabulary import NUMBERED_COLUMN, name_key
from polytag.errors import DataError

FASTTEXT_PREFIX = "__label__"
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S+)\s*")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\n\s*"')
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_HEAD_LINES = 2_000
_HEAD_CHARACTERS = 2**20


@dataclass(frozen=True)
class Expected:
    """What the caller hopes to find, for inputs that could be read in more than one way."""

    content: Literal["texts and labels", "texts", "labels"]
    columns: tuple[str, ...] = ()  # names or 1-based numbers
    encoding: str | None = None

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(name_key(name) for name in self.columns if name.strip() and not name.isdecimal())


def read_table(path: Path, expected: Expected) -> Table:
    return with_rows(stacked(list(read_batches(path, expected))))


def with_rows(table: Table) -> Table:
    if not len(table):
        what = "a header but no rows" if table.origin.has_header and table.data.num_columns > 1 else "no rows"
        raise DataError(f"{table.origin.name} has {what}. Check that the export finished, or choose another file.")
    return table


def read_batches(source: Path | BinaryIO, expected: Expected) -> Iterator[Table]:
    """At least one table, each of bounded size. The content settles the format; the name breaks ties."""
    origin = Origin(str(source) if isinstance(source, Path) else "standard input")
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix if isinstance(source, Path) else ""
    with opened(source, origin) as (magic, file):
        if magic.startswith(b"PAR1\x15") or (magic and suffix == ".parquet"):
            yield from _parquet_tables(seekable(file), origin)
        elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from polytag.data.workbook import workbook_tables

            yield from workbook_tables(seekable(file), expected.keys, origin)
        else:
            yield from _text_tables(text_lines(file, expected.encoding, origin), suffix, expected, origin)


def _parquet_tables(file: BinaryIO, origin: Origin) -> Iterator[Table]:
    import pyarrow.parquet as pq

    origin.unit = "row"
    try:
        parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        about = parquet.metadata
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        rows = max(1, min(4 * BATCH_ROWS, BATCH_CHARACTERS * about.num_rows // max(size, 1)))
        done = 0
        for batch in parquet.iter_batches(rows):
            yield Table(pa.Table.from_batches([batch]), np.arange(len(batch)) + done + 1, origin)
            done += len(batch)
        if not done:
            yield Table(pa.Table.from_batches([], parquet.schema_arrow), np.zeros(0, np.int64), origin)
    except pa.ArrowException as error:
        raise DataError(f"{origin.name} cannot be read as Parquet ({error}). Export it again.") from error


def _text_tables(lines: Iterator[str], suffix: str, expected: Expected, origin: Origin) -> Iterator[Table]:
    head = _head(lines)
    lines = chain(head, lines)
    # The two ends of an enormous line say as much about the format as the whole.
    sample = [line if len(line) < _HEAD_CHARACTERS else line[:9999] + line[-9999:] for line in head]
    opening = "".join([line for line in sample[:50] if not is_comment(line)][:5])
    if not "".join(sample).strip():
        return _line_tables(lines, expected, origin)
    if suffix in _JSON_SUFFIXES or _JSON_START.match(opening):
        return json_tables(lines, origin)
    if expected.content != "labels" and _is_fasttext(sample, suffix):
        return _fasttext_tables(lines, origin)
    dialect = sniff(sample, expected.keys, origin)
    if _is_plain_lines(dialect, suffix, expected):
        return _line_tables(lines, expected, origin)
    rows = split_rows(lines, dialect.separator, dialect.spaced, origin, dialect.start)
    return grid_tables(rows, dialect.start, origin)


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) >= 5):
            break
    return head


def _is_fasttext(sample: list[str], suffix: str) -> bool:
    if suffix in _TABLE_SUFFIXES:
        return sample[0].startswith(FASTTEXT_PREFIX)
    ends = [(line.split(None, 1)[0], line.rsplit(None, 1)[-1]) for line in sample if line.strip()]
    return any(word.startswith(FASTTEXT_PREFIX) for word in chain.from_iterable(ends))


def _is_plain_lines(dialect: Dialect, suffix: str, expected: Expected) -> bool:
    """Lines of prose have commas too, so an input that may be lines is a table only on good evidence."""
    start = dialect.start
    numbered = any(name.isdecimal() for name in expected.columns)
    if expected.content == "labels" and start.header is None and not numbered:
        return True
    if suffix in _TABLE_SUFFIXES:
        return False
    if start.width == 1:
        return not (start.header and (start.wanted or name_key(start.header[0]) in {"text", "labels"}))
    if expected.content == "texts and labels" or numbered:
        return False
    regular = dialect.fit >= 0.9 and bool(start.body)
    if regular and start.header is None and any(map(NUMBERED_COLUMN.fullmatch, expected.columns)):
        return dialect.spaced  # training had no header either
    if start.wanted:
        return not (regular or start.number == 1 or start.familiar > 1)
    if dialect.separator == "\t" and expected.content == "texts":
        return not (regular and (start.header or len(start.body) > 1))
    return not (regular and start.familiar > dialect.spaced)


def _line_tables(lines: Iterable[str], expected: Expected, origin: Origin) -> Iterator[Table]:
    origin.has_header, origin.plain_lines = False, True
    rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines, 1))
    # An empty last line of labels belongs to a text that has none.
    name, kept = ("labels", rows) if expected.content == "labels" else ("text", without_blank_end(rows))
    for numbers, batch in batched(kept, lambda cells: len(cells[0])):
        yield Table(pa.Table.from_arrays([strings([cells[0] for cells in batch])], [name]), numbers, origin)


def _fasttext_tables(lines: Iterable[str], origin: Origin) -> Iterator[Table]:
    schema = pa.schema([pa.field("text", TEXT), json_field("labels")])
    rows = ((number, line) for number, line in enumerate(lines, 1) if line.strip() not in {"", "```"})
    for numbers, batch in batched(rows, len):
        parts = [_FASTTEXT_LABEL.split(line) for line in batch]
        texts = strings(["".join(pieces[::2]).strip() for pieces in parts])
        labels = strings([to_json(pieces[1::2]) for pieces in parts])
        yield Table(pa.Table.from_arrays([texts, labels], schema=schema), numbers, origin)
