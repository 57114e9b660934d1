"""The settings of the training loop, the heads and the word-level models. None follows the data and the device."""

from dataclasses import dataclass
from typing import Literal

from polytag.errors import SettingError
from polytag.labels.tree import Criterion
from polytag.settings import between


@dataclass(frozen=True)
class LoopSettings:
    device: Literal["cpu", "cuda", "mps"] | None = None
    precision: Literal["bf16", "fp32"] | None = None
    epochs: int | None = between(1, 10_000, None)
    patience: int = between(1, 10_000, 4)
    stop_on: Literal["ranking", "micro-f1"] = "ranking"
    batch: int | None = between(1, 65_536, None)
    rate: float | None = between(1e-7, 1, None)
    schedule: Literal["linear", "cosine", "constant", "halving"] = "linear"
    warmup: float = between(0, 0.9, 0.05)
    beta1: float = between(0, 0.9999, 0.9)
    beta2: float = between(0, 0.99999, 0.999)
    clip: float = between(1e-3, 1e6, 10.0)
    clip_by: Literal["norm", "value"] = "norm"
    weight_decay: float = between(0, 10, 0.1)
    averaging: float = between(0, 1, 0.15)
    checkpoint_seconds: float = between(0, 1e6, 15.0)


@dataclass(frozen=True)
class HeadSettings:
    head: str = "independent"
    width: int | None = between(2, 4096, None)
    dropout: float = between(0, 0.9, 0.2)
    norm_cap: float | None = between(1e-3, 1e6, None)
    criterion: Criterion = "pearson"
    mode: Literal["crf", "pair", "soft", "hard"] = "crf"
    edge_encoders: Literal["shared", "separate"] = "shared"
    decoder: Literal["hierarchical", "flat"] = "hierarchical"
    attention: Literal["additive", "dot", "hybrid", "none"] = "additive"
    label_input: Literal["plain", "global"] = "plain"
    decoder_layers: int = between(1, 8, 1)
    first_block_loss: float = between(0, 100, 1.0)
    beam: int = between(1, 256, 9)
    max_labels: int | None = between(1, 1000, None)
    length_normalised: bool = False

    @property
    def size(self) -> int:
        """The width, once training has settled it."""
        assert self.width is not None
        return self.width


@dataclass(frozen=True)
class Settings(HeadSettings, LoopSettings):
    encoder: str = "lstm"
    tokens: Literal["any", "letters"] = "any"
    vocabulary: int = between(1, 10**7, 30_000)
    min_word_count: int = between(1, 10**6, 2)
    max_tokens: int = between(1, 8192, 512)
    long_texts: Literal["cut", "drop"] = "cut"
    word_dropout: float = between(0, 0.9, 0.25)
    embedding_dropout: float | None = between(0, 0.9, None)
    embedding: int | None = between(1, 4096, None)
    vectors: str = "corpus"
    vector_rate: float = between(0, 1000, 3.0)
    kernels: str = "5,3"
    maps: int | None = between(1, 4096, None)
    convolution: bool = True
    self_attention: bool = True
    attention_layers: int = between(1, 48, 1)
    attention_heads: int = between(1, 64, 2)
    layers: int = between(1, 8, 1)
    directions: Literal["concat", "sum", "forward"] = "concat"
    pooling: Literal["max", "last"] = "max"

    def kernel_widths(self) -> list[int]:
        parts = self.kernels.strip("[]()").replace(",", " ").replace("+", " ").split()
        if not 1 <= len(parts) <= 48 or not all(part.isdecimal() and 1 <= int(part) <= 31 for part in parts):
            raise SettingError(f"The setting kernels lists widths from 1 to 31, such as 5,3,3, not {self.kernels!r}.")
        return [int(part) for part in parts]
