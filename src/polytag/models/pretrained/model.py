"""A trained `best` model. It predicts with ONNX Runtime and a tokenizer alone."""

from dataclasses import dataclass

import numpy as np

from polytag.arrays import Mask, logit
from polytag.errors import ModelFileError
from polytag.kernels import in_threads, thread_count
from polytag.models.base import BaseModel
from polytag.models.pretrained.blend import Blend
from polytag.models.pretrained.graphs import Graphs
from polytag.models.pretrained.windows import Windows
from polytag.models.sparse import model as sparse
from polytag.scores import Scores
from polytag.texts import Texts

_TEXTS_AT_ONCE = 16
_GPU_TEXTS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Model(BaseModel):
    windows: Windows
    graphs: Graphs
    fast: sparse.Model | None = None
    blend: Blend | None = None

    spreads_itself = True

    def check(self) -> None:
        widths = {self.fast and self.fast.width, self.blend and len(self.blend.commonness)}
        if widths not in ({None}, {self.width}) or self.score([""]).width != self.width:
            raise ModelFileError("its parts are for different labels")

    @property
    def width(self) -> int:
        return len(self.graphs.labels)

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        if not texts:
            return Scores.dense(np.zeros((0, self.width)))
        step = _GPU_TEXTS_AT_ONCE if self.graphs.on_gpu else min(_TEXTS_AT_ONCE, -(-len(texts) // thread_count(jobs)))
        parts = [texts[first : first + step] for first in range(0, len(texts), step)]
        encoded = Scores.stack(list(in_threads(self._encoded, parts, jobs)))
        return self.blend.mix(encoded, self.fast.score(texts)) if self.blend and self.fast else encoded

    def knows(self, words: Texts) -> Mask:
        return self.fast.knows(words) if self.fast else super().knows(words)

    def _encoded(self, texts: Texts) -> Scores:
        tokens, cut = zip(*map(self.windows.tokens, texts), strict=True)
        if any(cut):
            self.warn_once(
                f"The encoder reads the first {self.windows.budget:,} tokens of a text, and some have more"
                + ("; the n-gram half of the model reads them whole." if self.fast else ".")
            )
        scores = self.graphs.score([self.windows.cut(text) for text in tokens])
        # An encoder has a firm opinion even of an empty text.
        empty, usual = [not len(text) for text in tokens], logit(np.minimum(self.graphs.labels.rates, 0.5) / 2)
        scores.logits[empty] = usual
        if scores.decoded is not None:
            scores.decoded[empty] = False
        return scores
