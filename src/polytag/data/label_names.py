"""`--label-names`: the labels, each with a description if the user has one."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from polytag.data.arrays import as_text
from polytag.data.formats import Expected, read_table
from polytag.data.sources import opened, text_lines
from polytag.data.table import Origin
from polytag.data.vocabulary import CLASS_NAMES, TAG_NAMES, name_key
from polytag.errors import DataError
from polytag.labels.names import clean, key

LabelNames = str | os.PathLike[str] | Mapping[str, str] | Iterable[str] | None

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl")
_NAME_HEADERS = {*TAG_NAMES, *CLASS_NAMES, "name", "names", "labelname", "tagname"}
_DESCRIPTION_HEADERS = {"description", "descriptions", "definition", "meaning", "desc", "text"}


def label_descriptions(given: LabelNames, known: Collection[str] = (), encoding: str | None = None) -> dict[str, str]:
    """From a file, a dict or a list. `known` are the data's labels, which settle what a colon is part of."""
    if given is None:
        return {}
    pairs = _read(Path(given), known, encoding) if isinstance(given, str | os.PathLike) else _pairs(given)
    found: dict[str, tuple[str, str]] = {}
    for name, description in pairs:
        if clean(name) and found.setdefault(key(name), (clean(name), description.strip()))[1] != description.strip():
            raise DataError(f"The label names describe {name!r} twice. Keep one description.")
    if not found:
        raise DataError("The label names are empty. Give one label a line, such as `refund: wants money back`.")
    return dict(found.values())


def _pairs(given: object) -> list[tuple[str, str]]:
    pairs = list(given.items()) if isinstance(given, Mapping) else [(name, "") for name in given]  # type: ignore[attr-defined]
    if not all(isinstance(name, str | int) and isinstance(text, str | None) for name, text in pairs):
        raise DataError("Give the label names as a list of names, or as a dict from each name to its description.")
    return [(str(name), text or "") for name, text in pairs]


def _read(path: Path, known: Collection[str], encoding: str | None) -> list[tuple[str, str]]:
    if path.suffix.lower() in _TABLES:
        return _from_table(path, encoding)
    with opened(path, origin := Origin(str(path))) as (_, file):
        lines = [line.strip() for line in text_lines(file, encoding, origin) if line.strip()]
    if path.suffix.lower() != ".json":
        return _from_lines(lines, set(map(key, known)))
    try:
        content = json.loads("".join(lines))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}). Give a list of names, or an object.") from error
    if isinstance(content, list) and content and isinstance(content[0], dict):
        return _from_table(path, encoding)
    return _pairs(content if isinstance(content, dict | list) else [content])


def _from_lines(lines: list[str], known: set[str]) -> list[tuple[str, str]]:
    """Names that share what comes before a colon, such as `area: billing` and `area: login`, keep it."""
    heads = [key(line.partition(": ")[0]) for line in lines]
    keeps_colons = len(set(heads)) < len(set(map(key, lines))) or any("\t" in line for line in lines)

    def split(line: str) -> tuple[str, str]:
        colons = [at for at in range(len(line)) if line.startswith(": ", at)]
        for at in (len(line), *reversed(colons)):
            if key(line[:at]) in known:
                return line[:at], line[at + 1 :]
        return line.partition("\t" if keeps_colons else ": ")[::2]

    return list(map(split, lines))


def _from_table(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    table = read_table(path, Expected("texts and labels", (), encoding))
    data, headers = table.data, [name_key(name) for name in table.data.column_names]
    columns = [as_text(column, field).to_pylist() for column, field in zip(data.columns, data.schema, strict=True)]
    if table.origin.has_header and (_NAME_HEADERS | _DESCRIPTION_HEADERS).isdisjoint(headers):  # it is a label
        columns = [[name, *cells] for name, cells in zip(data.column_names, columns, strict=True)]
    names = next((at for at, header in enumerate(headers) if header in _NAME_HEADERS), 0)
    others = sorted(set(range(len(columns))) - {names}, key=lambda at: (headers[at] not in _DESCRIPTION_HEADERS, at))
    return list(zip(columns[names], columns[others[0]] if others else [""] * len(columns[0]), strict=True))
