"""`--label-names`: the labels, each with a description if the user has one."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from polytag.data.arrays import as_text
from polytag.data.formats import Expected, read_table
from polytag.data.sources import opened, text_lines
from polytag.data.table import Origin
from polytag.data.vocabulary import CLASS_NAMES, TAG_NAMES, name_key, name_words
from polytag.errors import DataError
from polytag.labels.names import clean, key

LabelNames = str | os.PathLike[str] | Mapping[str, str] | Iterable[str] | None

_BULLET = re.compile(r"^([-*•]|\d+[.)]) +")
_SEPARATOR = re.compile(r"\t|:(?: +|$)| [-–—] ")
_TABLES = (".xlsx", ".xls", ".ods", ".parquet", ".jsonl")
_NAME_HEADERS = {*TAG_NAMES, *CLASS_NAMES, "name", "names", "labelname", "tagname"}
_DESCRIPTION_HEADERS = {"description", "descriptions", "definition", "meaning", "desc", "text"}


def label_descriptions(given: LabelNames, known: Collection[str] = (), encoding: str | None = None) -> dict[str, str]:
    """From a file, a dict or a list. `known` are the data's labels, which settle what a colon is part of."""
    if given is None:
        return {}
    pairs = _read(Path(given), known, encoding) if isinstance(given, str | os.PathLike) else _pairs(given)
    found: dict[str, tuple[str, str]] = {}
    keys, spellings = set(map(key, known)), {_loosely(name): name for name in known}
    for given_name, description in pairs:
        name = _as_known(given_name, keys, spellings)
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
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        return _from_table(path, encoding)
    with opened(path, origin := Origin(str(path))) as (_, file):
        lines = [line.rstrip() for line in text_lines(file, encoding, origin) if line.strip()]
    if suffix != ".json":
        cells = re.split("[,;\t]", lines[0]) if lines else []
        colons = sum(bool(re.match('[^,;\t"]*: ', line)) for line in lines)
        if (
            len(lines) > 1
            and 2 * colons < len(lines)
            and (suffix in (".csv", ".tsv") or _is_header(cells[: len(cells) > 1]))
        ):
            return _from_table(path, encoding)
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
    entries: list[str] = []
    for line in lines:
        if line[0].isspace() and entries and entries[-1].endswith(":") and not _BULLET.match(line.strip()):
            entries[-1] += f" {line.strip()}"
        elif not line.startswith("# "):
            entries.append(line.strip() if key(line) in known else _BULLET.sub("", line.strip()))
    if len(entries) == 1 and not _SEPARATOR.search(entries[0]) and key(entries[0]) not in known:
        entries = re.split("[,;|]", entries[0])
    heads = Counter(key(entry.partition(": ")[0]) for entry in set(entries) if "\t" not in entry)

    def split(entry: str) -> tuple[str, str]:
        cuts = [*(found.span() for found in _SEPARATOR.finditer(entry)), (len(entry), len(entry))]
        certain = [cut for cut in cuts[::-1] if key(entry[: cut[0]]) in known or entry[slice(*cut)] == "\t"]
        start, end = certain[0] if certain else cuts[min(heads[key(entry[: cuts[0][0]])] > 1, len(cuts) - 1)]
        return entry[:start], entry[end:]

    return list(map(split, entries))


def _is_header(cells: Sequence[str]) -> bool:
    return any(
        name_key(cell) in _NAME_HEADERS | _DESCRIPTION_HEADERS
        or (name_words(cell) or [""])[-1] in ("type", "label", "tag")
        for cell in cells[:3]
        if len(cell) < 30
    )


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", key(name))


def _as_known(name: str, known: Collection[str], spellings: dict[str, str]) -> str:
    """`Mobile App` means the data's `mobile_app`. A name that is merely close to one is more likely a slip than new."""
    if key(name) in known or not _loosely(name):
        return clean(name)
    if _loosely(name) in spellings:
        return spellings[_loosely(name)]
    near = difflib.get_close_matches(_loosely(name), spellings, 1, 0.9) if len(spellings) < 1000 else []
    if near and not any(map(str.isdigit, name)):
        raise DataError(f"The label names have {name!r}, which no row has. Did you mean {spellings[near[0]]!r}?")
    return clean(name)


def _from_table(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    table = read_table(path, Expected("texts and labels", (), encoding))
    data, headers = table.data, [name_key(name) for name in table.data.column_names]
    columns = [as_text(column, field).to_pylist() for column, field in zip(data.columns, data.schema, strict=True)]
    if table.origin.has_header and not _is_header(data.column_names):  # it is a label
        columns = [[name, *cells] for name, cells in zip(data.column_names, columns, strict=True)]
    elif not table.origin.has_header and _is_header([cells[0] for cells in columns]):
        columns = [cells[1:] for cells in columns]
    names = next((at for at, header in enumerate(headers) if header in _NAME_HEADERS), 0)
    others = sorted(set(range(len(columns))) - {names}, key=lambda at: (headers[at] not in _DESCRIPTION_HEADERS, at))
    return list(zip(columns[names], columns[others[0]] if others else [""] * len(columns[0]), strict=True))
