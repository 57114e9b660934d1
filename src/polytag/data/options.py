"""What the user said about a file, and what training found in one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    """The reading options of every command. A column is a name or a 1-based number, as typed."""

    text: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    label_sep: str | None = None
    labels_file: Path | None = None
    encoding: str | None = None
    blank: Literal["none", "unknown"] = "none"
    date: str | None = None
    keep_table: bool = False


@dataclass(frozen=True)
class Trained:
    """What training used: a hint for reading dev, test and prediction files the same way."""

    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    label_names: tuple[str, ...] = ()


NO_HINT = Trained()
