"""The one training loop. Every random choice follows from the seed and the step, so it can resume anywhere."""

import copy
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list

from polytag.arrays import Ints
from polytag.errors import SettingError
from polytag.labels.matrix import LabelMatrix
from polytag.launch import is_launched
from polytag.models.job import Job
from polytag.models.neural import batches, hardware
from polytag.models.neural.checkpoint import Keeper
from polytag.models.neural.network import Network
from polytag.models.neural.settings import LoopSettings
from polytag.texts import lengths_of

_AVERAGE_EVERY = 4
_STEPS_TO_TIME = 12
_SETTLING_STEPS = 500
_one_at_a_time = threading.RLock()  # torch's generator belongs to the whole process
_log = logging.getLogger("polytag")


class Lesson(NamedTuple):
    texts: Sequence[Ints]
    targets: LabelMatrix
    vary: Callable[[Ints, np.random.Generator], Ints]  # a text as one step sees it
    rate_factor: Callable[[str], float]  # by the name of a parameter
    judge: Callable[[Network], float] | None = None  # higher is better; None keeps the last weights
    title: str = "Training"
    epsilon: Callable[[str], float] = lambda name: 1e-8  # Adam's, by the name of a parameter


@dataclass
class Course:
    """How far training has come."""

    step: int = 0
    loss: float = 0.0  # summed over this epoch's steps
    merits: list[float] = field(default_factory=list)  # after each epoch
    best: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def best_epoch(self) -> int:
        """From 1. A tie goes to the later."""
        return len(self.merits) - int(np.argmax(self.merits[::-1]))


@contextmanager
def seeded(job: Job) -> Iterator[None]:
    """Leaves the caller's random state and thread count as they were."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _one_at_a_time, torch.random.fork_rng(devices), hardware.threads(job.jobs), torch.enable_grad():
        torch.manual_seed(job.seed % 2**63)
        yield


class Trainer:
    """Each process of a launch takes its share of every batch, so the result is that of one process."""

    def __init__(self, network: Network, lesson: Lesson, settings: LoopSettings, job: Job) -> None:
        assert settings.epochs and settings.batch and settings.rate
        self._lesson, self._settings, self._job = lesson, settings, job
        self._epochs, self._batch, self._sizes = settings.epochs, settings.batch, lesson.targets.sizes()
        self._epoch_steps = math.ceil(len(lesson.texts) / settings.batch)
        self.steps = self._epochs * self._epoch_steps
        self.network = network.to(hardware.own_device(str(settings.device)))
        self._accelerator = Accelerator(
            device_placement=False,
            mixed_precision="no",  # `precision` decides, whatever a launcher's configuration says
            cpu=settings.device == "cpu" and is_launched(),
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        self._averaged = copy.deepcopy(network).requires_grad_(False) if settings.averaging else network
        self._optimizer = _optimizer(network, settings, settings.rate, lesson)
        self._spread = self._accelerator.prepare_model(network)
        checkpoint = job.checkpoint if self._accelerator.is_main_process else None
        self._keeper = Keeper(checkpoint, self._signature() if checkpoint else "", settings.checkpoint_seconds)

    def run(self) -> Course:
        """Leaves the best epoch's weights in the network, ready to predict."""
        course, lengths = self._resumed(), lengths_of(self._lesson.texts)
        clock = _Clock(course.step, self.steps)
        if self._accelerator.num_processes > 1:
            _log.info(f"Training in {self._accelerator.num_processes} processes.")
        while not self._finished(course):
            epoch = len(course.merits)
            order = batches.shuffled(lengths, self._batch, np.random.default_rng([self._job.seed, epoch]))
            for rows in order[course.step - epoch * self._epoch_steps :]:
                self._job.progress(
                    f"{self._lesson.title}, epoch {epoch + 1} of {self._epochs}", course.step, self.steps
                )
                course.loss += self.step(rows, course.step)
                course.step += 1
                self._keeper.keep(lambda: self._state(course))
                if course.step == clock.first + _STEPS_TO_TIME and clock.seconds_left(course.step) > 20:
                    _log.info(f"{self._lesson.title} on {self.network.device.type}: {clock.left(course.step)}.")
            self._end_epoch(course, clock)
        self.network.load_state_dict(course.best)
        self.network.eval()
        return course

    def step(self, rows: Ints, number: int) -> float:
        """One update. Returns the loss."""
        settings, lesson, accelerator, device = self._settings, self._lesson, self._accelerator, self.network.device
        rng = np.random.default_rng([self._job.seed, number, 1])
        torch.manual_seed(int(rng.integers(2**62)) + accelerator.process_index)
        rows = rows[np.argsort(-self._sizes[rows], kind="stable")]
        texts = [lesson.vary(lesson.texts[row], rng) for row in rows]
        # A process with no row of its own must still take part, so it repeats one that counts for nothing.
        idle = accelerator.process_index >= len(rows)
        share = slice(0, 1) if idle else slice(accelerator.process_index, None, accelerator.num_processes)
        self._spread.train()
        with torch.autocast(device.type, torch.bfloat16, enabled=settings.precision == "bf16"):
            targets = batches.targets_of(lesson.targets, rows[share], device)
            loss = self._spread(*batches.padded(texts[share], device), targets)
        loss = loss * (not idle) * accelerator.num_processes / self.network.head.loss_terms(self._sizes[rows])
        accelerator.backward(loss)
        self._update(number)
        return float(loss.detach())

    @torch.no_grad()
    def _update(self, number: int) -> None:
        settings, parameters = self._settings, [p for p in self.network.parameters() if p.grad is not None]
        if settings.clip_by == "value":
            torch.nn.utils.clip_grad_value_(parameters, settings.clip)
        elif (
            norm := torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        ) > settings.clip:
            torch.nn.utils.clip_grads_with_norm_(parameters, settings.clip, norm)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * rate_at(number, self._epoch_steps, self.steps, settings)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.network.head.after_step()
        if settings.averaging and (number % _AVERAGE_EVERY == 0 or number + 1 == self.steps):
            # An average over about the last `averaging` share of the steps so far.
            weight = min(1.0, _AVERAGE_EVERY / (settings.averaging * (number + 1)))
            for mean, parameter in zip(self._averaged.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(parameter, weight)
            for copied, buffer in zip(self._averaged.buffers(), self.network.buffers(), strict=True):
                copied.copy_(buffer)

    def _end_epoch(self, course: Course, clock: "_Clock") -> None:
        judge, device, loss = self._lesson.judge, self.network.device, course.loss / self._epoch_steps
        if not math.isfinite(loss):
            raise SettingError(f"Training diverged. Lower the learning rate from --set rate={self._settings.rate:g}.")
        with torch.autocast(device.type, torch.bfloat16, enabled=self._settings.precision == "bf16"):
            merit = judge(self._averaged.eval()) if judge else 0.0
        course.merits.append(broadcast_object_list([merit])[0])  # so that all processes stop together
        course.loss = 0.0
        if course.best_epoch == len(course.merits):
            course.best = {name: value.detach().clone() for name, value in self._averaged.state_dict().items()}
        if clock.should_report():
            held_out = f", held-out {self._settings.stop_on} {merit:.3f}" if judge else ""
            left = "" if self._finished(course) else f"; {clock.left(course.step)}"
            _log.info(f"Epoch {len(course.merits)} of {self._epochs}: loss {loss:.3f}{held_out}{left}.")

    def _finished(self, course: Course) -> bool:
        """Patience counts only once the weights have left their start, where merits are noise."""
        done = len(course.merits)
        stalled = done > 0 and done - course.best_epoch >= self._settings.patience and course.step >= _SETTLING_STEPS
        return done >= self._epochs or stalled

    def _state(self, course: Course) -> dict[str, Any]:
        parts = {"network": self.network, "averaged": self._averaged, "optimizer": self._optimizer}
        return {name: part.state_dict() for name, part in parts.items()} | {"course": vars(course)}  # type: ignore[attr-defined]

    def _resumed(self) -> Course:
        (state,) = broadcast_object_list([self._keeper.restored()])
        if state is None:
            return Course()
        self.network.load_state_dict(state["network"])
        self._averaged.load_state_dict(state["averaged"])
        self._optimizer.load_state_dict(state["optimizer"])
        _log.info(f"Resuming from step {state['course']['step']:,} of {self.steps:,}.")
        return Course(**state["course"])

    def _signature(self) -> str:
        free = ("checkpoint_seconds", "device", "precision")
        settings = {name: value for name, value in asdict(self._settings).items() if name not in free}
        digest = blake2b(repr((settings, self._job.seed, self._job.targets.names, self._lesson.title)).encode())
        cells = self._lesson.targets.present, self._lesson.targets.unknown
        for array in (*self._lesson.texts, *(part for marks in cells for part in (marks.indptr, marks.indices))):
            digest.update(array.tobytes() + b"|")
        return digest.hexdigest()


def rate_at(step: int, epoch_steps: int, steps: int, settings: LoopSettings) -> float:
    """As a share of the peak."""
    done = step / steps
    decay = {
        "constant": 1.0,
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "halving": 0.5 ** max(0, step // epoch_steps - 1),
    }[settings.schedule]
    return decay * min(1.0, (step + 1) / max(1.0, settings.warmup * steps))


def _optimizer(network: Network, settings: LoopSettings, rate: float, lesson: Lesson) -> torch.optim.AdamW:
    groups: dict[tuple[float, float, float], list[torch.Tensor]] = {}
    factor = lesson.rate_factor
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            # Every matrix decays equally fast, whatever its own rate.
            decay = settings.weight_decay / factor(name) if parameter.ndim > 1 else 0.0
            groups.setdefault((rate * factor(name), decay, lesson.epsilon(name)), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": members, "peak": peak, "weight_decay": decay, "eps": eps}
            for (peak, decay, eps), members in groups.items()
        ],
        betas=(settings.beta1, settings.beta2),
        fused=True,
    )


def duration(seconds: float) -> str:
    return f"about {max(1, seconds):.0f} s" if seconds < 100 else f"about {seconds / 60:.0f} min"


class _Clock:
    """Only for what the user is told."""

    def __init__(self, first: int, steps: int) -> None:
        self.first, self._steps = first, steps
        self._start = self._reported = time.monotonic()

    def seconds_left(self, step: int) -> float:
        return (time.monotonic() - self._start) * (self._steps - step) / max(1, step - self.first)

    def left(self, step: int) -> str:
        return f"{duration(self.seconds_left(step))} to go"

    def should_report(self) -> bool:
        due = time.monotonic() - self._reported > 5
        self._reported = time.monotonic() if due else self._reported
        return due
