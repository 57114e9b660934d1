"""One interface for all models. `presets.py` names them."""

import logging
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:  # the command line imports this package for the models' names, before it needs NumPy
    from polytag.arrays import Ints, Mask
    from polytag.labels.truth import Truth
    from polytag.models.evidence import Evidence
    from polytag.scores import Scores
    from polytag.texts import Texts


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

    def score(self, texts: "Texts", jobs: int | None = 1) -> "Scores":
        """Safe to call from several threads. A text's scores do not depend on the others, but for rounding."""
        raise NotImplementedError

    def evidence(self, text: str, labels: "Ints", jobs: int | None = 1) -> "Evidence":
        from polytag.models.evidence import by_deletion

        return by_deletion(lambda texts: self.score(texts, jobs), text, labels)

    def knows(self, words: "Texts") -> "Mask":
        """Whether training met each word often enough to learn from it. All, for a model that cannot tell."""
        import numpy as np

        return np.ones(len(words), bool)

    def diagnostics(self, texts: "Texts", truth: "Truth") -> dict[str, Any]:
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
