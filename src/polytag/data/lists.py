"""Label cells that spell out their structure: JSON, printed Python and R, annotation tools' objects."""

import ast
import json
import re
import warnings
from typing import Any

from polytag.data.marks import Mark, mark_of
from polytag.labels.matrix import PartialLabels

_WRAPPER = re.compile(r"(?:frozenset|set|list|array|c)\((.*?)(?:, dtype=[^()]*)?\)", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_BETWEEN_QUOTED = re.compile(r"(?:[\s,;]|np\.str_\(|\)|\bu\b)*+")
_NUMPY_NUMBER = re.compile(r"np\.\w+\(([^()]*)\)")
_ANGLED = re.compile(r"(?:<[^<>]+>\s*)++")
_BRACKETED = re.compile(r"(?:\[[^\[\]]+\]\s*)++|(?:【[^【】]+】\s*)++")
_CURLY_QUOTES = str.maketrans("“”‘’", "\"\"''")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_NAME_KEYS = ("name", "label", "tag", "title", "value", "text", "id")
_LONGEST_LITERAL = 100_000
OPENS_LIST = re.compile(r"""[\[({]\s*["'{]""")


def quoted_list(cell: str) -> list[str] | None:
    """The labels of a cell that cannot be anything but a list or an object, else None."""
    if cell in ("[]", "()", "{}", "set()", "frozenset()", "character(0)"):
        return []
    if cell[-1:] not in ("]", ")", "}"):
        return None
    if wrapped := _WRAPPER.fullmatch(cell):
        cell = wrapped[1] if wrapped[1][:1] in _CLOSERS else f"[{wrapped[1]}]"
    if _CLOSERS.get(cell[0]) != cell[-1]:
        return None
    try:
        return _names(json.loads(cell))
    except (ValueError, RecursionError):
        pass
    inside = cell[1:-1].strip()
    if inside[:1] in ("“", "‘"):
        inside = inside.translate(_CURLY_QUOTES)
    # Item by item, because Python would fuse NumPy's ['a' 'b'] into one string.
    items = _QUOTED.findall(inside)
    if items and _BETWEEN_QUOTED.fullmatch(_QUOTED.sub(" ", inside)):
        return [str(_literal(item) or item[1:-1]) if "\\" in item else item[1:-1] for item in items]
    value = _literal(cell) if items else None
    try:
        return None if value is None else _names(value)
    except ValueError:
        return None


def bare_list(cell: str) -> str | None:
    """The inside of `[a, b]`, `{a,b}` or `[0 1 0]`, which may also be a label with brackets in its name."""
    inside = _NUMPY_NUMBER.sub(r"\1", cell[1:-1])
    closer = _CLOSERS.get(cell[:1])
    return inside if closer == cell[-1:] and cell[-1] not in inside else None


def angled_list(cell: str) -> list[str] | None:
    return re.findall(r"<([^<>]+)>", cell) if _ANGLED.fullmatch(cell) else None


def bracketed_list(cell: str) -> list[str] | None:
    """The labels of `[a][b]` or `【a】【b】`."""
    return re.findall(r"[\[【]([^\[\]【】]+)", cell) if _BRACKETED.fullmatch(cell) else None


def _literal(source: str) -> Any:
    if len(source) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(source)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _names(value: Any) -> list[str]:
    """Raises ValueError for a structure that is not a set of labels."""
    if isinstance(value, dict):
        return _object_names(value)
    if not isinstance(value, list | tuple | set):
        raise ValueError(value)
    if all(type(item) is str for item in value):
        return list(value)
    if all(isinstance(item, dict) and "result" in item for item in value):
        return _label_studio_names(list(value))
    return [_item_name(item) for item in value if item is not None]


def _item_name(item: Any) -> str:
    if isinstance(item, dict):
        item = next((item[key] for key in _NAME_KEYS if key in item), item)
    if not isinstance(item, str | int | float):
        raise ValueError(item)
    return str(item)


def _object_names(value: dict[Any, Any]) -> list[str]:
    if isinstance(value.get("choices"), list):
        return _names(value["choices"])
    marks = {str(name): mark_of(str(mark)) for name, mark in value.items()}
    if Mark.OTHER in marks.values():
        raise ValueError(value)
    unknown = [name for name, mark in marks.items() if mark in (Mark.UNKNOWN, Mark.MINUS_ONE)]
    return PartialLabels((name for name, mark in marks.items() if mark == Mark.YES), unknown)


def _label_studio_names(annotations: list[dict[str, Any]]) -> list[str]:
    """The choices of the annotation marked as ground truth, else of the last one that was not skipped."""
    done = [each for each in annotations if not each.get("was_cancelled")]
    if not done:
        return PartialLabels()
    final = next((each for each in done if each.get("ground_truth")), done[-1])
    try:
        values = [result.get("value", {}) for result in final["result"]]
        paths = ["/".join(path) for value in values for path in value.get("taxonomy", ())]
        return [name for value in values for name in _names(value.get("choices", []))] + paths
    except (AttributeError, TypeError) as error:
        raise ValueError(final) from error
