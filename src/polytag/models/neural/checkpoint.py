"""The state of an unfinished training, so that it can go on to the same result."""

import logging
import pickle
import time
from collections.abc import Callable
from typing import Any

import torch

from polytag.errors import SettingError
from polytag.files import atomic_output
from polytag.models.job import Checkpoint

_COST_FACTOR = 20  # saving takes at most this fraction of the time


class Keeper:
    """`signature` stands for the data and the settings, which must not change."""

    def __init__(self, checkpoint: Checkpoint | None, signature: str, seconds: float) -> None:
        self._checkpoint, self._signature, self._seconds = checkpoint, signature, seconds
        self._due = time.monotonic() + seconds

    def restored(self) -> dict[str, Any] | None:
        if self._checkpoint is None or not self._checkpoint.resume:
            return None
        path = self._checkpoint.path
        if not path.exists():
            logging.getLogger("polytag").warning(f"There is no {path} to resume from, so training starts afresh.")
            return None
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            signature, state = saved["signature"], dict(saved["state"])
        except (OSError, RuntimeError, EOFError, LookupError, TypeError, ValueError, pickle.UnpicklingError) as error:
            raise SettingError(f"{path} is not a checkpoint that can be resumed. Delete it to start afresh.") from error
        if signature != self._signature:
            raise SettingError(
                f"{path} is from a training with other data, settings or seed. Repeat that command exactly, or "
                "delete the file to start afresh."
            )
        return state

    def keep(self, state: Callable[[], dict[str, Any]]) -> None:
        """Saves if it is time to. When that is has no effect on the result."""
        start = time.monotonic()
        if self._checkpoint is None or start < self._due:
            return
        with atomic_output(self._checkpoint.path) as file:
            torch.save({"signature": self._signature, "state": state()}, file)
        now = time.monotonic()
        self._due = now + (self._seconds and max(self._seconds, _COST_FACTOR * (now - start)))
