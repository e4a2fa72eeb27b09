"""Times builds of the probe against each other.

A round starts each probe anew, since a process is fast or slow by where its memory happens to lie.
That includes the pages of its file in the cache, so each round runs a new copy of the file.
The probes then take turns at each case, on one core, a millisecond or two at a time.
"""

import contextlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from . import timing
from .builds import Program
from .project import TARGET_DIR

TURN_MICROSECONDS = 1000
TURNS = 2

# A probe, and one of its cases: `WORKLOAD/KERNEL`.
Entry = tuple[Program, str]


def measure(groups: Sequence[Sequence[Entry]], rounds: int) -> list[list[list[float]]]:
    """Nanoseconds per unit, by group, entry and round. A group's entries run back to back."""
    by_round = [_measure_round(groups) for _ in range(rounds)]
    return [
        [[times[group][entry] for times in by_round] for entry in range(len(entries))]
        for group, entries in enumerate(groups)
    ]


def _measure_round(groups: Sequence[Sequence[Entry]]) -> list[list[float]]:
    """The better turn of each entry. A turn warms itself up, as only its best stretch counts."""
    programs = list({program for group in groups for program, _ in group})
    random.shuffle(programs)
    core = random.choice(sorted(os.sched_getaffinity(0)))
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=TARGET_DIR))
        running = {
            program: stack.enter_context(_start(program, Path(folder, f"{number:03}"), core))
            for number, program in enumerate(programs)
        }

        def race(group: Sequence[Entry]) -> list[float]:
            turns = [partial(_take_turn, running[program], case) for program, case in group]
            return [min(times) for times in timing.interleave(TURNS, turns, warm_up=False)]

        races = [partial(race, group) for group in groups]
        return [times for (times,) in timing.interleave(1, races, warm_up=False)]


def _start(program: Program, copy: Path, core: int) -> "subprocess.Popen[str]":
    shutil.copy(program.path, copy)
    pipe = subprocess.PIPE
    process = subprocess.Popen([copy, "time"], stdin=pipe, stdout=pipe, text=True)
    os.sched_setaffinity(process.pid, {core})
    return process


def _take_turn(process: "subprocess.Popen[str]", case: str) -> float:
    assert process.stdin and process.stdout
    workload, kernel = case.split("/")
    print(kernel, workload, TURN_MICROSECONDS, file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        sys.exit(f"the probe failed at {case}")
    return float(answer)
