"""The published settings of each neural model. docs/neural.md says where the sources are silent."""

from typing import Any

# Turns off everything that our defaults add.
_PLAIN: dict[str, Any] = {
    "vectors": "random", "vector_rate": 1, "word_dropout": 0, "weight_decay": 0, "averaging": 0, "warmup": 0,
    "schedule": "constant", "clip": 10, "min_word_count": 1, "vocabulary": 50_000, "batch": 64, "stop_on": "micro-f1",
}  # fmt: skip

_HSEQ = _PLAIN | {
    "width": 512, "embedding": 512, "attention_heads": 8, "dropout": 0.1, "beam": 9, "epochs": 50,
    "rate": 2e-4, "beta1": 0.89, "beta2": 0.899, "clip_by": "value",
}  # fmt: skip
_UP_TO_500_WORDS = {"max_tokens": 500, "long_texts": "drop"}
_AAPD = _HSEQ | _UP_TO_500_WORDS | {"vocabulary": 30_000, "kernels": "5,3,3", "attention_layers": 6}
HSEQ = {
    "paper": _AAPD,
    "paper-aapd": _AAPD,
    "paper-rcv1": _HSEQ | _UP_TO_500_WORDS | {"kernels": "7,5,5,3,3", "attention_layers": 9},
    "paper-zhihu": _HSEQ | {"vocabulary": 36_000, "min_word_count": 5, "kernels": "5,3,3", "attention_layers": 9},
}

SGM = {
    "paper": _PLAIN | {
        "width": 512, "embedding": 256, "layers": 2, "directions": "concat", "decoder_layers": 2, "dropout": 0.5,
        "rate": 1e-3, "schedule": "cosine", "epochs": 50, "patience": 50, "beam": 5, "max_labels": 24,
    }
}  # fmt: skip
MDC = S2S = {
    "paper": _PLAIN | {
        "width": 512, "embedding": 512, "layers": 2, "directions": "sum", "decoder_layers": 2, "dropout": 0.2,
        "rate": 3e-4, "schedule": "halving", "epochs": 20, "patience": 20, "beam": 5, "max_labels": 29,
        "length_normalised": True,
    }
}  # fmt: skip

_KIM = _PLAIN | {
    "embedding": 300, "embedding_dropout": 0, "maps": 100, "dropout": 0.5, "batch": 50, "epochs": 25, "patience": 25,
    "rate": 1e-3,
}  # fmt: skip
CNN = {"paper": _KIM | {"norm_cap": 3}}
CNN_RNN = {"paper": _KIM | {"width": 512}}

_PENG = _PLAIN | {
    "tokens": "letters", "vocabulary": 5000, "embedding": 100, "vectors": "corpus", "vector_rate": 0, "width": 32,
    "directions": "forward", "pooling": "last", "dropout": 0, "batch": 32, "rate": 1e-3, "epochs": 50,
}  # fmt: skip
LSTM = {"paper": _PENG}
LC_RNN = {"paper": _PENG | {"mode": "hard", "edge_encoders": "separate", "criterion": "nc"}}
