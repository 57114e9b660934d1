"""Training a word-level network: one fit, with rows held out for early stopping and for the decisions."""

from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np
import torch

from polytag.arrays import Ints
from polytag.errors import DataError
from polytag.models.job import Job, Trained
from polytag.models.neural import hardware
from polytag.models.neural.judging import finish_head, judge_on
from polytag.models.neural.loop import Lesson, Trainer, seeded
from polytag.models.neural.model import Model
from polytag.models.neural.network import Network
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.registry import ENCODERS, HEADS, check_choice
from polytag.models.neural.settings import Settings
from polytag.models.neural.tokens import Tokenizer, split, vocabulary_of
from polytag.models.neural.vectors import check_source, starting_vectors
from polytag.scores import Role

__all__ = ["Settings", "check", "memory", "train"]

_RATE = 3e-3
_MOST_EPOCHS = 60
_SLOW_ROWS = 100_000  # over all epochs, on a CPU without bf16, so that it still takes minutes


def check(settings: Settings, given: Iterable[str]) -> None:
    check_choice("encoder", ENCODERS, settings.encoder, given)
    check_choice("head", HEADS, settings.head, given)
    ENCODERS[settings.encoder].check(settled(settings, 1))
    check_source(settings.vectors)


def memory(job: Job) -> float:
    """Bytes, at least: the tokens, and a few dense copies of the held-out scores."""
    held = len(job.texts) if job.scores_only or not job.texts else len(job.holdout()[1])
    return job.characters + 20.0 * held * len(job.targets.names)


def settled(settings: Settings, rows: int) -> Settings:
    """With what was left open chosen to suit the device and the data."""
    device = hardware.device_type(settings.device)
    precision = settings.precision or hardware.native_precision(device)
    most_epochs = _SLOW_ROWS // rows if (device, precision) == ("cpu", "fp32") else _MOST_EPOCHS
    return replace(
        settings,
        device=device,  # type: ignore[arg-type]
        precision=precision,  # type: ignore[arg-type]
        width=settings.width or (256 if device == "cuda" else 128),
        epochs=settings.epochs or max(3, min(round(5 * (32_000 / rows) ** 0.45), most_epochs, _MOST_EPOCHS)),
        batch=settings.batch or (64 if rows >= 20_000 else 32 if rows >= 1000 else 16),
        rate=settings.rate or _RATE,
    )


def train(job: Job) -> Trained:
    job.progress("Finding words", 0, 1)
    learn, held, roles = job.holdout()
    learn, notes = job.learnable(learn, HEADS[job.settings.head].masks_unknown)
    vocabulary = _vocabulary([job.texts[row] for row in learn], job.settings)
    numbered, long = Tokenizer(vocabulary, job.settings)(job.texts)
    learn = _without_long(learn, long, job.settings, notes)
    settings, targets, texts = settled(job.settings, len(learn)), job.targets.take(learn), [numbered[r] for r in learn]
    tuning = held[roles == Role.TUNE]
    judging = [numbered[row] for row in tuning], job.targets.take(tuning)

    def with_words_dropped(text: Ints, rng: np.random.Generator) -> Ints:
        """Removed, not masked, which shortens the work too."""
        kept = text[rng.random(len(text)) >= settings.word_dropout]
        return kept if len(kept) else text

    def rate_factor(name: str) -> float:
        return settings.vector_rate if name.startswith("embedding.") else 1.0

    labels = LabelSpace.of(targets, settings.criterion)
    with seeded(job):
        vectors, vector_notes = starting_vectors(vocabulary, texts, settings, job.seed)
        network = Network.over_words(settings, torch.tensor(vectors), labels)
        lesson = Lesson(texts, targets, with_words_dropped, rate_factor, judge_on(*judging, settings.stop_on))
        course = Trainer(network, lesson, settings, job).run()
        job.progress("Scoring held-out rows", 0, 1)
        finish_head(network, *judging)
        scores = network.score([numbered[row] for row in held]).shortlisted()
    weights = {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
    # Prediction picks its own device, unless the user asked for the CPU.
    model = Model(asdict(replace(settings, device=job.settings.device)), vocabulary, labels, weights)
    chosen = {name: getattr(settings, name) for name in ("device", "precision", "width", "epochs", "batch", "rate")}
    return Trained(
        model, held, scores, roles, learn, chosen | {"best_epoch": course.best_epoch}, (*notes, *vector_notes)
    )


def _vocabulary(texts: list[str], settings: Settings) -> tuple[str, ...]:
    if settings.tokens == "letters":
        some = [text for text in texts[:: len(texts) // 1000 + 1] if text.strip()]
        if 2 * sum(not split(text, settings) for text in some) > len(some):
            raise DataError("Most texts have no letters from a to z, which this preset keeps. Add --set tokens=any.")
    vocabulary = vocabulary_of(texts, settings)
    if not vocabulary:
        raise DataError(f"No word occurs {settings.min_word_count} times. Add rows, or lower --set min_word_count.")
    return vocabulary


def _without_long(learn: Ints, long: Ints, settings: Settings, notes: list[str]) -> Ints:
    dropping = settings.long_texts == "drop"
    long = np.intersect1d(long, learn) if dropping else long
    if not len(long):
        return learn
    fate = "are left out of training" if dropping else "are read only that far"
    which = f"{len(long):,} of the {len(learn):,} training" if dropping else f"{len(long):,}"
    notes.append(f"{which} texts have over {settings.max_tokens:,} tokens, and {fate} (--set max_tokens=).")
    if dropping and np.isin(learn, long).all():
        raise DataError(f"Every text has over {settings.max_tokens:,} tokens. Add --set long_texts=cut.")
    return np.setdiff1d(learn, long) if dropping else learn
