"""Requests that arrive while the model is busy are predicted together. None waits for others to come."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from polytag.serve.guard import RefusedError

MAX_WAITING_TEXTS = 10_000
MAX_WAITING_CHARACTERS = 20_000_000
MAX_WAIT_SECONDS = 30
_BATCH_TEXTS = 256

Answer = tuple[str, list[dict[str, Any]]]  # the model's id, and a prediction for each text


class _Waiting(NamedTuple):
    texts: list[str]
    characters: int
    since: float
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(self, predict: Callable[[list[str]], Answer]) -> None:
        self._predict = predict
        self._queue: deque[_Waiting] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.texts = self._characters = 0  # waiting, or being predicted

    async def predict(self, texts: list[str]) -> Answer:
        characters = sum(map(len, texts)) + len(texts)
        full = self.texts + len(texts) > MAX_WAITING_TEXTS or self._characters + characters > MAX_WAITING_CHARACTERS
        if full or (self._queue and time.monotonic() - self._queue[0].since > MAX_WAIT_SECONDS):
            raise RefusedError(503, "Too many texts are waiting. Try again shortly.")
        self._queue.append(
            waiting := _Waiting(texts, characters, time.monotonic(), asyncio.get_running_loop().create_future())
        )
        self.texts, self._characters = self.texts + len(texts), self._characters + characters
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await waiting.answer

    async def _work(self) -> None:
        while self._queue:
            batch, texts = list[_Waiting](), list[str]()
            while self._queue and (not batch or len(texts) + len(self._queue[0].texts) <= _BATCH_TEXTS):
                batch.append(self._queue.popleft())
                texts += batch[-1].texts
            characters = sum(waiting.characters for waiting in batch)
            try:
                _answer(batch, *await asyncio.to_thread(self._predict, texts))
            except Exception as error:
                for waiting in batch:
                    if not waiting.answer.done():
                        waiting.answer.set_exception(error)
            self.texts, self._characters = self.texts - len(texts), self._characters - characters


def _answer(batch: list[_Waiting], model: str, predictions: list[dict[str, Any]]) -> None:
    at = 0
    for texts, *_, answer in batch:
        if not answer.done():  # its caller may have gone
            answer.set_result((model, predictions[at : at + len(texts)]))
        at += len(texts)
