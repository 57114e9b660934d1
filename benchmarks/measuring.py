"""Clocks and memory gauges. Peak memory needs Linux."""

import os
import subprocess
import sys
import time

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
