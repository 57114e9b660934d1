"""The command line. Commands import what they need when they run, so that each starts quickly."""

import io
import logging
import sys
from typing import Annotated

import typer

from polytag import __version__
from polytag.cli import (
    audit,
    check,
    compare,
    demo,
    distill,
    evaluate,
    explain,
    info,
    predict,
    serve,
    suggest,
    train,
    tune,
)
from polytag.cli.options import with_option_groups
from polytag.cli.output import NoteHandler, note
from polytag.errors import PolytagError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    check.check,
    train.train,
    predict.predict,
    evaluate.evaluate,
    tune.tune,
    compare.compare,
    explain.explain,
    audit.audit,
    suggest.suggest,
    distill.distill,
    serve.serve,
    info.info,
):
    app.command()(with_option_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"polytag {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Turn a spreadsheet of tagged texts into a tagger, and learn how far to trust it.

    Start with `polytag demo`, or with `polytag train YOUR_FILE`.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # labels must survive any locale
    logger = logging.getLogger("polytag")
    logger.handlers = [NoteHandler()]
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="polytag")
    except PolytagError as error:
        note(f"Error: {error}")
        sys.exit(2)
