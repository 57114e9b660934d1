"""How this package compiles its hot loops, and spreads them over threads."""

import logging
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

T = TypeVar("T")
R = TypeVar("R")

# Kernels allocate nothing: callers pass scratch arrays in. Without reference counts (`_nrt`) they compile in
# about half the time, and calls between them cost nothing. Numba's own `parallel=True` is not used, because it
# aborts after a fork or on concurrent calls.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function that Python calls, and keep the machine code on disk where a folder allows it."""
    # Numba checks only a function's own file for changes. A name that also covers the files of the kernels
    # it calls keeps an upgrade from running stale code.
    function.__qualname__ += f"_{_digest(function.__module__):08x}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Callable[..., R], compiled)


def subroutine(function: Callable[..., R]) -> Callable[..., R]:
    """Compile a function that only kernels call."""
    return cast(Callable[..., R], numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@cache
def _digest(name: str) -> int:
    module = sys.modules[name]
    compiled = (value for value in vars(module).values() if type(value).__module__.startswith("numba.core"))
    used = {value.__module__ for value in compiled if value.__module__.startswith("polytag.")} - {name}
    source = Path(module.__file__ or "").read_bytes()
    return zlib.crc32(source + repr([_digest(other) for other in sorted(used)]).encode())


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once a process, when a kernel is not in the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("polytag."):
            self.said = True
            logging.getLogger("polytag").warning("Compiling for this machine. Later runs skip this step.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def thread_count(jobs: int | None) -> int:
    """`None` and -1 mean every core that this process may use, -2 all but one, and so on."""
    if jobs is not None and jobs > 0:
        return jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + (jobs or -1))


def in_threads(work: Callable[[T], R], tasks: Iterable[T], jobs: int | None) -> Iterator[R]:
    """Results in the tasks' order. The pool lasts for one call, so a forked process inherits no dead one."""
    tasks = list(tasks)
    if len(tasks) < 2 or thread_count(jobs) == 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(thread_count(jobs)) as pool:
        yield from pool.map(work, tasks)
