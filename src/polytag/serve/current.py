"""The model that is being served, and taking up its replacement."""

import asyncio
import logging
from pathlib import Path
from typing import NamedTuple

from polytag import store
from polytag.errors import ModelFileError
from polytag.inspect.explain import explain
from polytag.predictor import Predictor

_POLL_SECONDS = 0.5
_log = logging.getLogger("polytag")


class Loaded(NamedTuple):
    id: str
    predictor: Predictor


class Current:
    """A batch reads `loaded` once, so that a swap never gives it two models."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = self._stamp()
        self.loaded = self._load()
        self.replacement_failed = False

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (stamp := self._stamp()) == self._seen:
                continue
            self._seen = stamp
            try:
                self.loaded, self.replacement_failed = await asyncio.to_thread(self._load), False
                _log.info(f"Now serving model {self.loaded.id}.")
            except Exception as error:  # whatever is wrong with the new file, the old model still works
                self.replacement_failed = True
                _log.warning(f"Still serving model {self.loaded.id}: {error}")

    def _load(self) -> Loaded:
        stamp, predictor = self._stamp(), Predictor.load(self._path)
        identity = store.identity(self._path)
        if stamp != self._stamp():
            raise ModelFileError(f"{self._path} changed while it was being read.")
        explain(predictor, "A first text, so that no request waits for code to load.")
        return Loaded(identity, predictor)

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
