"""The settings of `best`. None follows the data and the device."""

from dataclasses import dataclass

from polytag.models.neural.settings import HeadSettings, LoopSettings
from polytag.settings import between


@dataclass(frozen=True)
class Settings(HeadSettings, LoopSettings):
    encoder: str | None = None
    window: int | None = between(8, 8192, None)
    max_tokens: int = between(8, 10**6, 1024)
    frozen: float | None = between(0, 1, None)
    head_rate: float | None = between(1e-7, 1, None)
    blend: bool = True
    refit: bool = True
    warmup: float = between(0, 0.9, 0.1)
    clip: float = between(1e-3, 1e6, 1.0)
    weight_decay: float = between(0, 10, 0.01)
    averaging: float = between(0, 1, 0.0)
    dropout: float = between(0, 0.9, 0.0)
    beam: int = between(1, 256, 5)
