"""Training `best`: fine-tune the encoder, export it, and blend what it will serve with `fast`."""

import copy
import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from polytag.arrays import Ints
from polytag.errors import SettingError
from polytag.models.job import FEW_FOLDS, Job, Rounds, Trained
from polytag.models.neural import hardware
from polytag.models.neural import train as neural
from polytag.models.neural.heads import Independent, Tree
from polytag.models.neural.hub import load_encoder
from polytag.models.neural.judging import finish_head
from polytag.models.neural.loop import Lesson, Trainer, duration, seeded
from polytag.models.neural.network import Network
from polytag.models.neural.parts import Head
from polytag.models.neural.pretrained import Pretrained, start_from_meanings
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.registry import HEADS, check_choice
from polytag.models.neural.sequence import LabelSequence
from polytag.models.pretrained import sizing
from polytag.models.pretrained.blend import Blend
from polytag.models.pretrained.export import exported
from polytag.models.pretrained.graphs import Graphs
from polytag.models.pretrained.model import Model
from polytag.models.pretrained.settings import Settings
from polytag.models.pretrained.windows import Windows
from polytag.models.sparse import train as sparse
from polytag.scores import Role, Scores
from polytag.texts import lengths_of

_CROSS_FIT_BELOW = 1000  # rows: a share of so few could neither tune nor be spared
_CENTRING_ROWS = 128
_CHECKED_TEXTS = 32
_MOST_DRIFT = 0.25  # of the served logits from torch's, as a share of their spread
_SCORED_AT_ONCE = 256
_BYTES_A_LABEL = 10_000
_KEPT = "Fine-tuning"
_LONG_SECONDS = 300
_SHOWN = ("encoder", "head", "device", "precision", "window", "frozen", "epochs", "batch", "rate")
_log = logging.getLogger("polytag")


def check(settings: Settings, given: Iterable[str]) -> None:
    check_choice("head", HEADS, settings.head, given)
    hardware.device_type(settings.device)
    if settings.edge_encoders == "separate" or HEADS[settings.head].scores not in (
        head.scores for head in (Head, Tree, LabelSequence)
    ):
        raise SettingError("best cannot export separate edge encoders, or a head that has its own `scores`.")
    if unused := {"patience", "stop_on"}.intersection(given):
        raise SettingError(f"best trains for a fixed number of epochs, so it has no {min(unused)}. Set epochs.")


def memory(job: Job) -> float:
    """With a batch's scores for every token and label."""
    return neural.memory(job) + _BYTES_A_LABEL * len(job.targets.names)


def train(job: Job) -> Trained:
    if not job.texts and not issubclass(HEADS[job.settings.head], Independent):
        raise SettingError(f"The head {job.settings.head} needs training rows. Leave it out, or give DATA.")
    rounds, final, roles = _rounds(job)
    held = np.concatenate([np.zeros(0, np.int64), *(rows for _, rows in rounds)])
    with seeded(job):
        tuner = _FineTuner(job, final, [learn for learn, _ in rounds if learn is not final])
        network = tuner.trained(final, np.setdiff1d(held[roles == Role.TUNE], final))
        job.progress("Exporting to ONNX", 0, 1)
        graphs, drift = _faithful(network, tuner.examples(final))
        model = Model(tuner.windows, graphs)
        # Fold networks are never served, so torch scores their rows.
        parts = [
            _served(model, job, rows)
            if learn is final
            else tuner.scored(tuner.trained(learn, rows[:0], f"Fold {at} of {len(rounds)}"), rows)
            for at, (learn, rows) in enumerate(rounds, 1)
        ]
    scores = Scores.stack(parts) if parts else model.score([])
    chosen = {name: getattr(tuner.settings, name) for name in _SHOWN}
    chosen |= {"int8": graphs.integer is not None, "graph_drift": round(drift, 3)}
    model = replace(model, graphs=replace(graphs))  # free to use a GPU again
    trained = Trained(model, held, scores, roles, final, chosen, tuple(dict.fromkeys(tuner.notes)))
    if job.settings.blend and job.texts:
        trained = _blended(trained, model, job)
    return trained._replace(held_scores=trained.held_scores.shortlisted())


def _rounds(job: Job) -> tuple[Rounds, Ints, Ints]:
    """Each round's rows to learn from and to score; the rows of the network that is kept; the scored rows' roles."""
    rows = np.arange(len(job.texts))
    if (len(rows) >= _CROSS_FIT_BELOW or job.split.dev.any()) and not job.scores_only:
        learn, held, roles = job.holdout()
        return [(learn, held)], learn, roles
    rounds = job.split.rounds(FEW_FOLDS)
    held = np.concatenate([rows[:0], *(held for _, held in rounds)])
    return rounds, rounds[-1][0] if job.scores_only else rows, job.roles()[held]


class _FineTuner:
    """Trains a fresh copy of the encoder on any rows of the job."""

    def __init__(self, job: Job, final: Ints, folds: list[Ints]) -> None:
        job.progress("Loading the encoder", 0, 1)
        settings = sizing.with_encoder(job.settings, job.texts or list(job.meanings))
        # On a CPU, the fused attention's backward pass is slow.
        options: dict[str, Any] = {"attn_implementation": "eager"} if settings.device == "cpu" else {}
        model, tokenizer = load_encoder(str(settings.encoder), **options)
        self._job, self._encoder = job, Pretrained(model, settings.frozen or 0)
        windows = Windows.of(tokenizer.backend_tokenizer, 1, settings.max_tokens)
        read = [windows.tokens(text) for text in job.texts]
        self._tokens, self.notes = [tokens for tokens, _ in read], list[str]()
        if long := sum(cut for _, cut in read):
            self.notes.append(
                f"{long:,} texts have over {settings.max_tokens:,} tokens. The encoder reads that many "
                f"(--set max_tokens=){', and the n-gram half of the model reads them whole' * settings.blend}."
            )
        lengths = lengths_of(self._tokens)
        self.settings, self._most_rows = sizing.with_schedule(settings, self._encoder, lengths[final])
        window, epochs = int(self.settings.window or 0), int(self.settings.epochs or 0)
        self.windows = replace(windows, size=window - len(windows.opening + windows.closing))
        if job.texts:
            tokens = sum(sizing.epoch_tokens(lengths[rows[: self._most_rows]], window) for rows in (final, *folds))
            seconds = sizing.expected_seconds(self._encoder, epochs * tokens, self.settings)
            _log.info(f"Fine-tuning {settings.encoder} on the {settings.device} should take {duration(seconds)}.")
            if seconds > _LONG_SECONDS and job.settings.encoder:  # better to learn now that it cannot be served
                head = Independent(settings, self._encoder, LabelSpace.of(job.targets, settings.criterion))
                exported(Network(nn.Identity(), copy.deepcopy(self._encoder), head))

    def examples(self, rows: Ints, count: int = _CHECKED_TEXTS) -> list[Ints]:
        """The first windows of some of `rows`; with none, of the labels' meanings."""
        texts = [self._tokens[row] for row in rows[:: len(rows) // count + 1]]
        return [self.windows.cut(text)[0] for text in texts] or self._meanings()[:count]

    def trained(self, rows: Ints, tuning: Ints, title: str = _KEPT) -> Network:
        job, settings = self._job, self.settings
        if job.texts:
            rows, notes = job.learnable(rows, HEADS[settings.head].masks_unknown)
            self.notes += notes * (title == _KEPT)
        if len(rows) > self._most_rows:
            rows = np.sort(rows[np.argsort(job.split.position[rows], kind="stable")[: self._most_rows]])
            self.notes.append(f"To save time the encoder learnt from {len(rows):,} rows. --set epochs=1 uses them all.")
        targets, encoder = job.targets.take(rows), copy.deepcopy(self._encoder)
        head = HEADS[settings.head](settings, encoder, LabelSpace.of(targets, settings.criterion))
        network = Network(nn.Identity(), encoder, head).to(hardware.own_device(str(settings.device)))
        start_from_meanings(network, self._meanings(), self.examples(rows, _CENTRING_ROWS) if job.texts else [])
        if job.texts:
            factor = float(settings.head_rate or 0) / float(settings.rate or 1)
            texts = [self._tokens[row] for row in rows]
            lesson = Lesson(
                texts,
                targets,
                self.windows.drawn,
                lambda n: factor if n.startswith("head.") else 1,
                None,
                title,
                _epsilon,
            )
            # Folds are quick, and come out the same when they are repeated.
            Trainer(network, lesson, settings, job if title == _KEPT else replace(job, checkpoint=None)).run()
            finish_head(network, [self.windows.cut(self._tokens[row])[0] for row in tuning], job.targets.take(tuning))
        return network

    def scored(self, network: Network, rows: Ints) -> Scores:
        assert isinstance(network.encoder, Pretrained)
        return Scores.stack([network.encoder.scores(self.windows.cut(self._tokens[row]), network.head) for row in rows])

    def _meanings(self) -> list[Ints]:
        return [self.windows.cut(self.windows.tokens(meaning)[0])[0] for meaning in self._job.meanings]


def _epsilon(name: str) -> float:
    """Adam would blow up a rare label's tiny gradients, and wash out the meaning that it started from."""
    return 1e-2 if name.startswith("head.nodes.") else 1e-8


def _faithful(network: Network, windows: list[Ints]) -> tuple[Graphs, float]:
    """The quickest graphs that agree with torch, and by how much they differ."""
    graphs = exported(network)
    expected = np.clip(network.score(windows).logits, -10, 10)
    for form in (graphs, replace(graphs, integer=None)):
        option = form.on_cpu()
        found = np.clip(option.score([[window] for window in windows]).logits, -10, 10)
        drift = float(np.sqrt(np.mean((found - expected) ** 2)) / max(1, expected.std()))
        if drift <= _MOST_DRIFT:
            return option, drift
    raise SettingError("This encoder's ONNX graph does not agree with torch, so it cannot be served. Choose another.")


def _served(model: Model, job: Job, rows: Ints) -> Scores:
    parts = []
    for first in range(0, len(rows), _SCORED_AT_ONCE):
        job.progress("Scoring held-out rows", first, len(rows))
        parts.append(model.score([job.texts[row] for row in rows[first : first + _SCORED_AT_ONCE]], job.jobs))
    return Scores.stack(parts)


def _blended(trained: Trained, model: Model, job: Job) -> Trained:
    held, tuning = trained.held_rows, trained.held_roles == Role.TUNE
    unseen = ~np.isin(np.arange(len(job.texts)), trained.learnt_rows) & (not job.scores_only)
    settings = sparse.Settings(refit=job.settings.refit)
    fast = sparse.train(replace(job, split=replace(job.split, dev=unseen), settings=settings))
    order = np.argsort(fast.held_rows)
    encoder, other = trained.held_scores, fast.held_scores.take(order[fast.held_rows.searchsorted(held, sorter=order)])
    targets = job.targets.take(held[tuning])
    marks = targets.present.toarray(), ~targets.unknown.toarray()
    blend = Blend.fit(encoder.take(tuning), other.take(tuning), *marks, model.graphs.labels.rates)
    own, others = blend.shares() @ model.graphs.labels.rates
    return trained._replace(
        model=replace(model, fast=fast.model, blend=blend),  # type: ignore[arg-type]
        held_scores=blend.mix(encoder, other),
        learnt_rows=np.union1d(trained.learnt_rows, fast.learnt_rows),
        chosen=trained.chosen | fast.chosen | {"encoder_share": round(float(own / max(1e-9, own + others)), 2)},
    )
