"""Counts instructions exactly, by stepping through the probe between its marks.

Valgrind would hide AVX-512 from the program, and virtual machines often lack hardware counters.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .builds import probe_figures

TRACE_ME, CONTINUE, SINGLE_STEP = 0, 7, 9

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes = [ctypes.c_long] * 4

Counts = dict[tuple[str, str], float]


def _request(request: int, process: int) -> None:
    if _ptrace(request, process, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "counting instructions needs ptrace on a child process")


def instructions(program: Path, kernels: Sequence[str]) -> Counts:
    """Per page or per multiplication, by kernel and workload."""
    cores = sorted(os.sched_getaffinity(0))[: len(kernels)]
    shares = [kernels[index :: len(cores)] for index in range(len(cores))]
    with ProcessPoolExecutor(len(cores)) as pool:
        parts = pool.map(_count_on_core, cores, [program] * len(cores), shares)
        counts = [item for part in parts for item in part.items()]
    return dict(sorted(counts, key=lambda item: kernels.index(item[0][0])))


def _count_on_core(core: int, program: Path, kernels: Sequence[str]) -> Counts:
    # On one core, a step needs no interrupt between cores, which is most of its cost.
    os.sched_setaffinity(0, {core})
    with subprocess.Popen(
        [program, "count", *kernels],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: _request(TRACE_ME, 0),
        start_new_session=True,  # Or resizing the terminal would send a mark.
    ) as child:
        steps = _steps_between_marks(child.pid, program)
        units = probe_figures(child.communicate()[0])
    return {key: count / units[key] for key, count in zip(units, steps, strict=True)}


def _steps_between_marks(process: int, program: Path) -> list[int]:
    steps: list[int] = []
    stepping = False
    while os.WIFSTOPPED(status := os.waitpid(process, 0)[1]):
        stopped_by = os.WSTOPSIG(status)
        if stopped_by == signal.SIGWINCH:
            stepping = not stepping
            steps += [0] if stepping else []
        elif stopped_by != signal.SIGTRAP:
            os.kill(process, signal.SIGKILL)
            sys.exit(f"{program} received {signal.Signals(stopped_by).name}")
        elif stepping:
            steps[-1] += 1
        _request(SINGLE_STEP if stepping else CONTINUE, process)
    if status != 0:
        sys.exit(f"{program} failed")
    return steps
