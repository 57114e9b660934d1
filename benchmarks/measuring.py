"""Clocks and memory gauges. Peak memory needs Linux."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

POLYTAG = [sys.executable, "-m", "polytag"]


def timed(work, repeats=3):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def run(command, **environment):
    """Seconds, and peak megabytes. A small parent reads the peak, since a child inherits its parent's."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", parent, *map(str, command)]
    return tuple(map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def keep(path, found):
    """Writes a run's results whole or not at all, so that a benchmark can be cut off and repeated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(found))
    draft.replace(path)


def kept(path, work, *given):
    """The results in `path`, or else those of `work`, which runs in a process of its own."""
    if not path.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            keep(path, pool.submit(work, *given).result())
    return json.loads(path.read_text())


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
