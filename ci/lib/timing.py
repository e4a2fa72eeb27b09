"""The timing harness of every benchmark in Python. `testkit/src/timing.rs` is the one for Rust.

A shared machine changes speed from one second to the next. So the contenders take turns, in a new
random order in each round, and a change in speed affects all of them alike.
"""

import math
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import TypeVar

from . import project

# A tiny run, which only shows that a benchmark works.
QUICK = os.environ.get("PAGESUM_BENCH_QUICK", "") not in ("", "0")
CONFIDENCE = 0.99
# The fewest that give an interval of that confidence.
LEAST_ROUNDS = 8

T = TypeVar("T")
# One round of one contender. It returns its own measurement, so that set-up stays untimed.
Contender = Callable[[], float]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(words: project.Command, prints: str = "", statuses: Container[int] = (0,)) -> Contender:
    """Gives the seconds of a command, which must print that text and end with such a status."""

    def run() -> None:
        result = project.attempt(words)
        if result.returncode not in statuses or prints not in result.stdout:
            sys.exit(f"unexpected result: {result}")

    return lambda: seconds(run)


def interleave(
    rounds: int, contenders: Sequence[Callable[[], T]], warm_up: bool = True
) -> list[list[T]]:
    """Runs every contender once per round, and returns the measurements by contender and round.

    The warm-up is one more round, which is not recorded. A quick run records only one round.
    """
    samples: list[list[T]] = [[] for _ in contenders]
    for number in range(0 if warm_up else 1, (1 if QUICK else rounds) + 1):
        for index in random.sample(range(len(contenders)), len(contenders)):
            sample = contenders[index]()
            if number > 0:
                samples[index].append(sample)
    return samples


def medians(rounds: int, contenders: Sequence[Contender], warm_up: bool = True) -> list[float]:
    """The median of each contender's measurements in `interleave`."""
    return [statistics.median(samples) for samples in interleave(rounds, contenders, warm_up)]


def best_third(times: Sequence[float]) -> float:
    """The mean of the shortest third. Use it for a disk that is throttled in bursts."""
    return statistics.mean(sorted(times)[: math.ceil(len(times) / 3)])


@dataclass(frozen=True)
class Ratio:
    """A median, and the interval in which the true one lies."""

    median: float
    low: float
    high: float

    @staticmethod
    def of_speeds(times: Sequence[float], base_times: Sequence[float]) -> "Ratio":
        """Taken round by round. The sign test assumes only that the rounds are independent."""
        ratios = sorted(base / time for time, base in zip(times, base_times, strict=True))
        count, dropped, chance = len(ratios), 0, 1
        # Of the 2^count ways to fall on either side of the true median, `chance` leave it outside.
        while 2 * (chance := chance + math.comb(count, dropped + 1)) <= (1 - CONFIDENCE) * 2**count:
            dropped += 1
        return Ratio(statistics.median(ratios), ratios[dropped], ratios[-1 - dropped])

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.low:.2f}–{self.high:.2f})"
