"""One interface for all trained models."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from polytag.arrays import Ints, Mask
from polytag.kernels import in_threads
from polytag.labels.truth import Truth
from polytag.models.evidence import Evidence, by_deletion
from polytag.scores import Scores
from polytag.texts import Texts, batches

T = TypeVar("T")

_BATCH_ROWS = 1024
_BATCH_CELLS = 1 << 18
_BATCH_CHARACTERS = 1 << 18


class BaseModel:
    """A trained model: a dataclass of arrays and plain values."""

    spreads_itself: ClassVar[bool] = False  # whether `score` uses its `jobs`, so that callers need no threads

    if TYPE_CHECKING:

        @property
        def width(self) -> int:
            """How many labels there are."""

    @property
    def candidates(self) -> int:
        """How many labels it scores for each text."""
        return self.width

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        """Safe to call from several threads. A text's scores do not depend on the others, but for rounding."""
        raise NotImplementedError

    def each_batch(self, texts: Texts, use: Callable[[Scores], T], jobs: int | None) -> Iterator[T]:
        """What `use` makes of the scores, for one batch after another."""
        rows = max(16, min(_BATCH_ROWS, _BATCH_CELLS // self.candidates))
        parts = batches(texts, rows, _BATCH_CHARACTERS) or [slice(0, 0)]
        return in_threads(lambda part: use(self.score(texts[part], jobs)), parts, 1 if self.spreads_itself else jobs)

    def shortlists(self, texts: Texts, jobs: int | None) -> Scores:
        """Each text's best candidates, which is all that tuning reads."""
        return Scores.stack(list(self.each_batch(texts, Scores.shortlisted, jobs)))

    def evidence(self, text: str, labels: Ints, jobs: int | None = 1) -> Evidence:
        return by_deletion(lambda texts: self.score(texts, jobs), text, labels)

    def knows(self, words: Texts) -> Mask:
        """Whether training met each word often enough to learn from it. All, for a model that cannot tell."""
        return np.ones(len(words), bool)

    def diagnostics(self, texts: Texts, truth: Truth) -> dict[str, Any]:
        """Measures of the model's own, for `evaluate`."""
        return {}

    def warn_once(self, message: str) -> None:
        said = vars(self).setdefault("_said", set())
        if message not in said:
            said.add(message)
            logging.getLogger("polytag").warning(message)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached: a worker builds its own networks and sessions."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
