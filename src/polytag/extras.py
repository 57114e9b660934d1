"""Optional parts: a missing one gives the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from polytag.errors import MissingExtraError


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports of an extra's libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name}, which is not installed. "
            f'In a clone of polytag, run: python -m pip install ".[{extra}]"'
        ) from error
