"""Refusing, before it starts, work that cannot fit in memory."""

from contextlib import suppress
from pathlib import Path

from polytag.errors import DataError

_SURELY_FITS = 1 << 26
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def check_fits(needed: float, work: str, remedy: str) -> None:
    """`needed` is a low estimate in bytes, so that nothing is refused that might have fitted."""
    if needed > _SURELY_FITS and needed > (limit := _limit()):
        raise DataError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and this process can have {limit / 1e9:,.1f} GB. "
            + remedy
        )


def _limit() -> float:
    """The least of the machine's memory, a container's limit and the process's own."""
    import psutil

    limits = [float(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)
