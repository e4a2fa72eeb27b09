"""Times builds of the probe against each other, on a machine that may be noisy.

A round starts each probe anew, since a process is fast or slow by where its memory happens to lie.
The probes then take turns at each case, in shuffled order and on one core, a millisecond or two at
a time. A ratio is taken within a round, so a change in the machine's pace falls on both sides.
"""

import contextlib
import math
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from .builds import Program

TURN_MICROSECONDS = 1000
TURNS = 2
CONFIDENCE = 0.99
# The fewest that give an interval of that confidence.
LEAST_ROUNDS = 8

# A probe, and one of its cases: `WORKLOAD/KERNEL`.
Entry = tuple[Program, str]
T = TypeVar("T")


def measure(groups: Sequence[Sequence[Entry]], rounds: int) -> list[list[list[float]]]:
    """Nanoseconds per unit, by group, entry and round. A group's entries run back to back."""
    samples: list[list[list[float]]] = [[[] for _ in group] for group in groups]
    programs = list({program for group in groups for program, _ in group})
    for _ in range(rounds):
        core = random.choice(sorted(os.sched_getaffinity(0)))
        with contextlib.ExitStack() as stack:
            running = {
                program: stack.enter_context(_start(program, core))
                for program in _shuffled(programs)
            }
            for index in _shuffled(range(len(groups))):
                best = [math.inf] * len(groups[index])
                for place in _shuffled(list(range(len(best))) * TURNS):
                    program, case = groups[index][place]
                    best[place] = min(best[place], _take_turn(running[program], case))
                for values, value in zip(samples[index], best, strict=True):
                    values.append(value)
    return samples


def _shuffled(items: Sequence[T]) -> list[T]:
    return random.sample(items, len(items))


def _start(program: Program, core: int) -> "subprocess.Popen[str]":
    pipe = subprocess.PIPE
    process = subprocess.Popen([program.path, "time"], stdin=pipe, stdout=pipe, text=True)
    os.sched_setaffinity(process.pid, {core})
    return process


def _take_turn(process: "subprocess.Popen[str]", case: str) -> float:
    assert process.stdin and process.stdout
    workload, kernel = case.split("/")
    print(kernel, workload, TURN_MICROSECONDS, file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        sys.exit(f"the probe failed at {case}")
    return float(answer)


@dataclass(frozen=True)
class Ratio:
    """A median, and the interval in which the true one lies."""

    median: float
    low: float
    high: float

    @staticmethod
    def of_speeds(times: Sequence[float], base_times: Sequence[float]) -> "Ratio":
        """By the sign test, which assumes nothing about the noise but that rounds are independent."""
        ratios = sorted(base / time for time, base in zip(times, base_times, strict=True))
        count, dropped, chance = len(ratios), 0, 1
        # Of the 2^count ways to fall on either side of the true median, `chance` leave it outside.
        while 2 * (chance := chance + math.comb(count, dropped + 1)) <= (1 - CONFIDENCE) * 2**count:
            dropped += 1
        return Ratio(statistics.median(ratios), ratios[dropped], ratios[-1 - dropped])

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.low:.2f}–{self.high:.2f})"
