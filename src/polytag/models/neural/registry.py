"""Encoders and heads by name, ours and researchers' own."""

from collections.abc import Iterable
from typing import Any

from polytag.errors import SettingError
from polytag.models.neural.encoders import Cnn, Dilated, Lstm, Stacks
from polytag.models.neural.heads import Independent, Tree
from polytag.models.neural.parts import Encoder, Head
from polytag.models.neural.sequence import LabelSequence
from polytag.settings import unknown_name

ENCODERS: dict[str, type[Encoder]] = {"stacks": Stacks, "lstm": Lstm, "dilated": Dilated, "cnn": Cnn}
HEADS: dict[str, type[Head]] = {"independent": Independent, "tree": Tree, "sequence": LabelSequence}
_OURS = {Encoder: tuple(ENCODERS), Head: tuple(HEADS)}


def register_encoder(name: str, encoder: type[Encoder]) -> None:
    """Makes `encoder=name` a valid setting, in this process."""
    _register(ENCODERS, Encoder, name, encoder)


def register_head(name: str, head: type[Head]) -> None:
    """Makes `head=name` a valid setting, in this process."""
    _register(HEADS, Head, name, head)


def _register(table: dict[str, Any], base: type, name: str, part: type) -> None:
    if not (isinstance(part, type) and issubclass(part, base)):
        raise SettingError(f"Register a subclass of polytag.neural.{base.__name__}, not {part!r}.")
    if name in _OURS[base]:
        raise SettingError(f"The name {name!r} is taken by a built-in {base.__name__.lower()}. Choose another.")
    table[name] = part


def check_choice(kind: str, table: dict[str, Any], name: str, given: Iterable[str]) -> None:
    """Refuses an unknown encoder or head, and settings that only the others would use."""
    if name not in table:
        raise unknown_name(kind, name, table)
    own = table[name].reads
    for setting in given:
        users = [other for other, part in table.items() if setting in (part.reads or ())]
        if own is not None and users and name not in users:
            raise SettingError(
                f"The setting {setting} is for the {kind} {' or '.join(users)}, and this model's is {name}, "
                f"which takes: {', '.join(own) or 'none of its own'}."
            )
