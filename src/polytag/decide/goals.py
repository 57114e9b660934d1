"""What the user asks the decisions to be best at."""

from dataclasses import dataclass
from typing import Self

from polytag.errors import SettingError
from polytag.settings import unknown_name

_PLAIN = ("micro-f1", "macro-f1", "samples-f1", "exact-match", "hamming", "native")
_WITH_LEVEL = ("precision", "recall")


@dataclass(frozen=True)
class Goal:
    name: str = "micro-f1"
    level: float | None = None  # the precision or recall to guarantee

    @classmethod
    def parse(cls, text: str) -> Self:
        name, equals, level = (part.strip() for part in str(text).lower().replace("_", "-").partition("="))
        if name in _PLAIN and not equals:
            return cls(name)
        if name not in _WITH_LEVEL:
            raise unknown_name("goal", str(text), [*_PLAIN, *(f"{name}=0.9" for name in _WITH_LEVEL)])
        try:
            if 0 < float(level) < 1:
                return cls(name, float(level))
        except ValueError:
            pass
        raise SettingError(f"The goal {text!r} needs a level above 0 and below 1, such as {name}=0.9.")

    def check(self) -> None:
        self.parse(str(self))

    def __str__(self) -> str:
        return self.name if self.level is None else f"{self.name}={self.level:g}"

    @property
    def uses_thresholds(self) -> bool:
        """The others choose a whole set at once, or keep the model's own decoding."""
        return self.name not in ("samples-f1", "exact-match", "native")
