"""Writing a file so that a failure never costs the user the old one, or an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from polytag.errors import OutputError


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse now, before any long work, an output that is an input or cannot be written."""
    with _explained(path):
        for source in inputs:
            if (
                source is not None
                and path.exists()
                and path.resolve().is_relative_to(source.resolve())
                and source.is_dir()
            ):
                raise OutputError(f"The output {path} would replace a file of the input {source}. Choose another name.")
            if source is not None and path.exists() and source.exists() and path.samefile(source):
                raise OutputError(f"The output {path} would replace the input {source}. Choose another name.")
        draft = _draft_beside(path)
        draft.touch(exist_ok=False)
        draft.unlink()


@contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    with _explained(path):
        draft = _draft_beside(path)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)  # a private file stays private
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _draft_beside(path: Path) -> Path:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise OutputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not target.parent.is_dir():
        raise OutputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
    if target.exists():
        # Finds a read-only file, and on Windows one that Excel holds open.
        target.open("r+b").close()
    return target.with_name(f".polytag-{secrets.token_hex(6)}.tmp")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file of that name is unchanged. "
            "Check the permissions and the free space, or choose another place."
        ) from error
