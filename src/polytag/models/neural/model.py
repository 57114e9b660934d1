"""A trained word-level network: its settings, vocabulary and weights."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from polytag.arrays import Array, Ints
from polytag.errors import MissingExtraError, ModelFileError
from polytag.labels.truth import Truth
from polytag.models.base import BaseModel
from polytag.models.neural import hardware
from polytag.models.neural.heads import Tree
from polytag.models.neural.network import Network
from polytag.models.neural.parts import Targets
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.registry import ENCODERS, HEADS
from polytag.models.neural.settings import Settings
from polytag.models.neural.tokens import Tokenizer
from polytag.scores import Scores
from polytag.settings import fill
from polytag.texts import Texts


@dataclass(frozen=True, eq=False)
class Model(BaseModel):
    settings: dict[str, Any]  # every one, so that a change of defaults cannot alter a saved model
    vocabulary: tuple[str, ...]
    labels: LabelSpace
    weights: dict[str, Array]

    spreads_itself = True

    def check(self) -> None:
        if len(self.network.embedding.get_parameter("vectors")) != len(self.vocabulary) + 1:
            raise ModelFileError("its vocabulary and its vectors do not match")

    @property
    def width(self) -> int:
        return len(self.labels)

    @cached_property
    def _settings(self) -> Settings:
        settings: Settings = fill(self.settings, Settings)[0]
        return settings

    @cached_property
    def network(self) -> Network:
        settings = self._settings
        for kind, name, table in (("encoder", settings.encoder, ENCODERS), ("head", settings.head, HEADS)):
            if name not in table:
                raise MissingExtraError(
                    f"This model uses the {kind} {name!r}. Call polytag.neural.register_{kind} for it first."
                )
        weights = {name: torch.tensor(array) for name, array in self.weights.items()}
        try:
            ENCODERS[settings.encoder].check(settings)
            with torch.random.fork_rng([]):
                network = Network.over_words(settings, weights["embedding.vectors"], self.labels)
            network.load_state_dict(weights)
        except (RuntimeError, AssertionError) as error:
            raise ModelFileError("its weights do not fit its settings") from error
        return (
            network.to(hardware.device_type("cpu" if settings.device == "cpu" else None)).eval().requires_grad_(False)
        )

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.vocabulary, self._settings)

    def numbered(self, texts: Texts) -> list[Ints]:
        numbered, cut = self._tokenizer(texts)
        if len(cut):
            self.warn_once(
                f"This model reads the first {self._settings.max_tokens:,} tokens of a text; some have more."
            )
        return numbered

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        with hardware.threads(jobs):
            return self.network.score(self.numbered(texts))

    @torch.no_grad()
    def diagnostics(self, texts: Texts, truth: Truth) -> dict[str, Any]:
        head, totals = self.network.head, Counter[str]()
        if not isinstance(head, Tree):
            return {}
        present, unknown = (sets.to_mask(truth.width)[:, : self.width] for sets in (truth.present, truth.unknown))
        for rows, encoded in self.network.encoded_batches(self.numbered(texts)):
            marks = (torch.tensor(part, device=self.network.device) for part in (present[rows], ~unknown[rows]))
            totals.update(head.edge_counts(encoded, Targets(*marks)))
        return {
            "edge_f1": float(2 * totals["hits"] / max(1, totals["edges"])),
            "oracle_edge_accuracy": float(totals["right"] / max(1, totals["cells"])),
        }
