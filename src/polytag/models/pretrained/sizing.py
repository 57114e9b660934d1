"""What `best` chooses by itself: the encoder, the window, the epochs and the rates."""

import re
import time
from dataclasses import replace

import numpy as np
import torch

from polytag.arrays import Ints
from polytag.models.neural import hardware
from polytag.models.neural.pretrained import Pretrained
from polytag.models.pretrained.settings import Settings
from polytag.texts import Texts
from polytag.words import words

# By whether there is a GPU, and whether the texts need more than English.
_ENCODERS = {
    (False, False): "sentence-transformers/all-MiniLM-L6-v2",
    (False, True): "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    (True, False): "sentence-transformers/all-mpnet-base-v2",
    (True, True): "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}
_SMALL_WEIGHTS = 10.6e6  # in the layers of the smallest, for which the figures below are set
_RATE = 2e-4
_HEAD_RATES = {"sequence": 3e-3}
_HEAD_RATE = 1e-2
# Tokens over all epochs. They count work and not seconds, so that a seed gives one result.
_BUDGETS = {("cpu", "fp32"): 1.7e6, ("cpu", "bf16"): 8e6, ("mps", "fp32"): 2e7}
_GPU_BUDGET = 2e9
_WINDOWS = (128, 96, 64, 48)
_GPU_WINDOW = 256
_FOREIGN_SHARE = 0.1
# The commonest words of the large languages that are written mostly in ASCII, less those that English has too.
_FOREIGN_WORD = re.compile(
    "und|der|das|ist|nicht|ich|ein|het|een|niet|ik|je|est|les|pas|une|que|el|los|una|por|che|di|il|sono|"
    "não|uma|yang|tidak|saya|ini|och|att|det|ikke|jeg|nie|jest|bir|ang|ng|kwa"
)


def needs_many_languages(texts: Texts) -> bool:
    def is_foreign(text: str) -> bool:
        letters = [character for character in text if character.isalpha()]
        found = words(text)
        accents = sum(not letter.isascii() for letter in letters) > 0.02 * len(letters)
        return accents or sum(bool(_FOREIGN_WORD.fullmatch(word)) for word in found) > 0.05 * len(found)

    some = [text[:1000] for text in texts[:: len(texts) // 2000 + 1]]
    return sum(map(is_foreign, some)) > _FOREIGN_SHARE * len(some)


def with_encoder(settings: Settings, texts: Texts) -> Settings:
    device = hardware.device_type(settings.device)
    return replace(
        settings,
        device=device,  # type: ignore[arg-type]
        precision=settings.precision or hardware.native_precision(device),  # type: ignore[arg-type]
        encoder=settings.encoder or _ENCODERS[device == "cuda", needs_many_languages(texts)],
        frozen=(1 / 3 if device == "cpu" else 0.0) if settings.frozen is None else settings.frozen,
        width=settings.width or 128,
    )


def with_schedule(settings: Settings, encoder: Pretrained, lengths: Ints) -> tuple[Settings, int]:
    """Also how many of the rows the encoder has time for. Windows shrink before rows are left out."""
    size, rows = max(1.0, encoder.layer_weights / _SMALL_WEIGHTS), max(1, len(lengths))
    budget = _BUDGETS.get((str(settings.device), str(settings.precision)), _GPU_BUDGET) / size
    windows = [settings.window] if settings.window else [_GPU_WINDOW] * (settings.device == "cuda") + [*_WINDOWS]
    for window in windows:
        tokens = max(1, epoch_tokens(lengths, window))
        if tokens <= budget or settings.epochs:
            break
    # Six epochs are enough for any file that has rows for a few dozen steps.
    wanted = min(round(2 * (20_000 / rows) ** 0.5), np.clip(600 // rows, 6, 20))
    epochs = int(np.clip(wanted, 2, max(1, budget // tokens)))
    batch = settings.batch or (32 if rows >= 1500 else 16 if rows >= 300 else 8)
    settled = replace(
        settings,
        window=min(window, encoder.longest),
        epochs=settings.epochs or epochs,
        batch=batch,
        rate=settings.rate or float(f"{_RATE * size**-0.67 * (batch / 32) ** 0.5:.2g}"),
        head_rate=settings.head_rate or _HEAD_RATES.get(settings.head, _HEAD_RATE),
    )
    return settled, rows if settings.epochs else min(rows, int(rows * budget / tokens))


def epoch_tokens(lengths: Ints, window: int) -> int:
    return int(np.minimum(lengths + 2, window).sum())


def expected_seconds(encoder: Pretrained, tokens: float, settings: Settings) -> float:
    """From this device's rate on a product of the size that training makes."""
    dtype, on_cpu = torch.bfloat16 if settings.precision == "bf16" else torch.float32, settings.device == "cpu"
    shapes = (1024, encoder.width), (encoder.width, 4 * encoder.width)
    first, second = (
        torch.ones(shape, dtype=dtype, device=hardware.own_device(str(settings.device))) for shape in shapes
    )
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        float((first @ second)[0, 0])
        seconds.append(time.perf_counter() - start)
    # The rest of a step weighs more where products are quick.
    overhead = 1.5 if on_cpu and dtype == torch.float32 else 2.5
    products = tokens * (encoder.layer_weights + 2 * encoder.trained_weights)
    return overhead * products * min(seconds) / (len(first) * second.numel())
