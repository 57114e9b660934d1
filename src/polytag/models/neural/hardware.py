"""Which device and number format to use, and how many threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from polytag.errors import SettingError
from polytag.kernels import thread_count
from polytag.launch import is_launched

_forked = False


def _after_fork() -> None:
    """A child inherits OpenMP's pool but not its threads, and would wait on them for ever."""
    global _forked
    _forked = True
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def device_type(wanted: str | None = None) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, found in present.items() if found]
    if wanted is not None and wanted not in usable:
        raise SettingError(f"torch finds no {wanted} device here. Choose from: {', '.join(usable)}.")
    return wanted or usable[0]


def own_device(kind: str) -> torch.device:
    """Under a launcher, this process's. Accelerate's choice lasts for the process, so it is not asked otherwise."""
    if not is_launched():
        return torch.device(kind)
    from accelerate import PartialState

    return torch.device(PartialState(cpu=kind == "cpu").device)


def native_precision(device: str) -> str:
    """Emulated bf16 is slower than fp32."""
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    features = torch.cpu.get_capabilities()
    return "bf16" if device == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16")) else "fp32"


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """None leaves torch's own choice, which a launcher may have set."""
    before = torch.get_num_threads()
    wanted = before if jobs is None or _forked else thread_count(jobs)
    if wanted != before:
        torch.set_num_threads(wanted)
    try:
        yield
    finally:
        if wanted != before:
            torch.set_num_threads(before)
