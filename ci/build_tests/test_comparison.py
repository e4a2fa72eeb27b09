"""The verdicts of benches/compare, on made-up times. benches/prove-compare tries real ones."""

import random

import pytest

from lib import comparison, project
from lib.comparison import TOLERANCE, Row
from lib.timing import Ratio


def noisy(rng: random.Random, nanoseconds: float) -> list[float]:
    """Mostly within a few hundredths, but one round in ten takes up to twice as long."""
    spikes = (rng.uniform(1, 2) if rng.random() < 0.1 else 1 for _ in range(comparison.ROUNDS * 2))
    return [nanoseconds * rng.uniform(1, 1.06) * spike for spike in spikes]


@pytest.mark.parametrize(("rounds", "dropped"), [(8, 0), (12, 1), (21, 4), (42, 12)])
def test_the_interval_has_the_ranks_of_the_sign_test(rounds, dropped):
    ratio = Ratio.of_speeds([1] * rounds, range(rounds))
    assert (ratio.low, ratio.high) == (dropped, rounds - 1 - dropped)


def test_a_loss_fails_and_noise_does_not():
    rng = random.Random(1)
    for slowdown, regressions in ((1.0, 0), (1.03, 0), (0.8, 0), (1.15, 200)):
        rows = [Row("page/c-avx2", noisy(rng, 100), noisy(rng, 100 * slowdown)) for _ in range(200)]
        assert sum(row.regressed(TOLERANCE) for row in rows) == regressions, slowdown


@pytest.mark.full
def test_a_lost_kernel_is_a_regression_and_a_new_one_is_not(probe, without_c):
    with_c, without = probe.program, without_c.program
    for old, new, verdict in ((with_c, without, "LOST"), (without, with_c, "new")):
        (row,) = comparison.compare(old, new, "^page/c-portable")
        assert (row.verdict(TOLERANCE), row.regressed(TOLERANCE)) == (verdict, verdict == "LOST")


@pytest.mark.full
def test_save_and_check_run_and_tell_a_verdict_from_a_failure():
    compare = project.ROOT / "benches/compare"
    project.run([compare, "save", "build-test"])
    # No speed is below this tolerance, so the clock decides nothing.
    quick = ["--rounds=8", "--tolerance=0.999"]
    assert "0 of 1 cases" in project.run([compare, "check", "build-test", "^page/default", *quick])
    lost = project.attempt([compare, "check", "build-test", "^page/c-portable", "--new=CC=false"])
    assert lost.returncode == 1 and "LOST" in lost.stdout, lost
    for arguments in (["check", "never-saved"], ["no-such-revision"]):
        assert project.attempt([compare, *arguments]).returncode == 2, arguments
