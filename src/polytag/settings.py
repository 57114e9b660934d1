"""Settings are frozen dataclasses. This fills them from `--set KEY=VALUE` or a dict, and refuses the rest."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, field, fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from polytag.errors import SettingError

_SWITCHES = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def between(low: float, high: float, default: Any) -> Any:
    """A numeric setting with its allowed range."""
    return field(default=default, metadata={"range": (low, high)})


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> SettingError:
    choices = list(valid)
    near = difflib.get_close_matches(name, choices, 1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    listed = ", ".join(choices[:60]) + (", ..." if len(choices) > 60 else "")
    return SettingError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def fill(given: Mapping[str, object], *kinds: type[Any]) -> list[Any]:
    """One instance of each of `kinds`, which share a namespace. Text is converted to the setting's type."""
    valid = [setting.name for kind in kinds for setting in fields(kind)]
    for name in given:
        if name not in valid:
            raise unknown_name("setting", name, valid)
    filled = []
    for kind in kinds:
        hints = get_type_hints(kind)
        chosen = [setting for setting in fields(kind) if setting.name in given]
        filled.append(kind(**{s.name: _converted(given[s.name], hints[s.name], s) for s in chosen}))
    return filled


def _converted(value: object, hint: Any, setting: Field[Any]) -> object:
    text = str(value).strip().lower()
    if get_origin(hint) in (Union, UnionType):  # optional: None leaves the choice to the model
        if text in ("auto", "none"):
            return None
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    if hint is str:
        return str(value)
    if hint is bool or get_origin(hint) is Literal:
        choices = _SWITCHES if hint is bool else {choice: choice for choice in get_args(hint)}
        if text not in choices:
            raise unknown_name(f"value for {setting.name}:", str(value), choices)
        return choices[text]
    low, high = setting.metadata["range"]
    try:
        number = hint(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        kind = "a whole number" if hint is int else "a number"
        raise SettingError(f"The setting {setting.name} must be {kind} from {low:g} to {high:g}, not {value!r}.")
    return number
