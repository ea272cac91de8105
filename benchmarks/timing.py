"""Clocks for calls and for whole commands, and the folder for their tables."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parent / "data/results/speed"
FLEXLIB = [sys.executable, "-m", "flexlib"]
# A small parent, since on Linux a child's peak memory starts from that of the process it forks.
_MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_PEAK_UNITS_PER_MB = 1024**2 if sys.platform == "darwin" else 1024
_FEWEST_CALLS, _MOST_CALLS, _ENOUGH_SECONDS = 3, 50, 1.5


def cold(*command):
    """Seconds of a command, and the peak MB of its largest process."""
    line = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(line, cwd=HERE, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = done.stdout.split()
    return float(seconds), float(peak) / _PEAK_UNITS_PER_MB


def clock(function, *arguments):
    """Seconds of one call."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def warm(function, *arguments):
    """Median seconds of several calls, without the first."""
    times = []
    while len(times) < _FEWEST_CALLS or (sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_CALLS):
        times.append(clock(function, *arguments))
    return np.median(times[1:])


def save(table, name):
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.tsv", sep="\t", index=False)
