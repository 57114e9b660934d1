"""Results go to standard output; notes and progress to standard error."""

import json
import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from polytag.launch import is_first_process

# Users' texts and labels must not drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(*lines: str) -> None:
    for line in lines:
        print(_CONTROL.sub("\ufffd", line))


def note(*lines: str) -> None:
    for line in lines if is_first_process() else ():
        print(_CONTROL.sub("\ufffd", line), file=sys.stderr)


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def say_table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """Plain columns that are never cut, so they can be piped. The first `left` are aligned left."""
    from rich.cells import cell_len

    lines = [list(header), *([" ".join(_cell(value).split()) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        padded = (
            cell + gap if at < left else gap + cell for at, (cell, gap) in enumerate(zip(cells, gaps, strict=True))
        )
        say(("  " + "  ".join(padded)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def shortened(text: str, length: int = 70) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 3] + "..."


def command_line(*words: object) -> str:
    """Quoted for the user's shell."""
    parts = ["polytag", *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """Takes a stage, the steps done and the steps in all (0 if unknown). Silent unless on a terminal."""
    if not wanted or not sys.stderr.isatty() or not is_first_process():
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total + 1 if total else None
        )
