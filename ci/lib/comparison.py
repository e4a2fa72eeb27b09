"""Compares the speed of two builds, case by case."""

import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import probe_timing, project
from .builds import Program
from .timing import Ratio

ROUNDS = 21
# Two builds of the same source differ by a few hundredths, by where their code happens to lie.
TOLERANCE = 0.05


@dataclass(frozen=True)
class Row:
    case: str
    # The nanoseconds per unit in each round. Empty if that build lacks the case.
    old: Sequence[float]
    new: Sequence[float]

    def ratio(self) -> Ratio:
        return Ratio.of_speeds(self.new, self.old)

    def verdict(self, tolerance: float) -> str:
        if not self.new or not self.old:
            return "LOST" if self.old else "new"
        if self.ratio().high < 1 - tolerance:
            return "SLOWER"
        if self.ratio().low > 1 + tolerance:
            return "faster"
        return "unsure" if self.ratio().median < 1 - tolerance else ""

    def regressed(self, tolerance: float) -> bool:
        return self.verdict(tolerance) in ("LOST", "SLOWER")


def _c_kernels(program: Program) -> list[tuple[str, project.Variant]]:
    """Each algorithm and variant for which the program holds C, whether or not it runs here."""
    variants = {variant.name: variant for variant in project.VARIANTS}
    symbols = project.run([project.need("nm", "tools"), program.path])
    pattern = rf" [tT] pagesum_\w+?_({'|'.join(variants)})_([a-z0-9]+)"
    found = sorted(set(re.findall(pattern, symbols)))
    if not found and any(kernel.startswith("c-") for kernel in program.info()["runs"]):
        sys.exit(f"the symbols of the C kernels are not in {program.path}: is it stripped?")
    return [(algorithm, variants[variant]) for variant, algorithm in found]


def _contents(program: Program) -> list[str]:
    """What a build has beyond its cases, named like them.

    The cases alone would not show a kernel that this processor cannot run, nor an algorithm such as
    IFMA, whose work falls to another one when it is missing.
    """
    info = program.info()
    refused = re.findall(r"^kernel (\S+)", "\n".join(info["refused"]), re.MULTILINE)
    return [f"all/{kernel}" for kernel in info["runs"] + refused] + [
        f"{algorithm}/{variant.kernel()}" for algorithm, variant in _c_kernels(program)
    ]


def not_measured(program: Program) -> list[str]:
    """Why each kernel of this build that cannot be timed here is left out."""
    reasons = program.info()["refused"]
    for algorithm, variant in _c_kernels(program):
        known = algorithm in project.ALGORITHMS
        needs = project.table_row(algorithm, f"needs {variant.name}") if known else []
        if lacking := {flag.removeprefix("-m") for flag in needs} - project.host_flags():
            features = ", ".join(sorted(lacking))
            reasons.append(f"{algorithm}/{variant.kernel()} needs {features}, which is missing")
    return reasons


def compare(
    old: Program,
    new: Program,
    pattern: str = "",
    rounds: int = ROUNDS,
    tolerance: float = TOLERANCE,
) -> list[Row]:
    before, after = old.info()["case"], new.info()["case"]
    old_contents, new_contents = _contents(old), _contents(new)
    before += [name for name in old_contents if name not in new_contents]
    after += [name for name in new_contents if name not in old_contents]
    cases = [case for case in dict.fromkeys(before + after) if re.search(pattern, case)]
    if not cases:
        sys.exit(f"no case matches `{pattern}`; they are named like {before[0]}")
    rows = {case: Row(case, [1] * (case in before), [1] * (case in after)) for case in cases}
    shared = [case for case in cases if case in before and case in after]
    rows |= {row.case: row for row in _measure(old, new, shared, rounds)}
    # Among a hundred cases one looks slow by chance. It will not in a fresh and longer run.
    doubtful = [case for case in shared if rows[case].ratio().median < 1 - tolerance]
    rows |= {row.case: row for row in _measure(old, new, doubtful, 2 * rounds)}
    return list(rows.values())


def _measure(old: Program, new: Program, cases: Sequence[str], rounds: int) -> Iterator[Row]:
    samples = probe_timing.measure([[(old, case), (new, case)] for case in cases], rounds)
    return (Row(case, *pair) for case, pair in zip(cases, samples, strict=True))


def report(rows: Sequence[Row], tolerance: float) -> int:
    """Prints every ratio, and returns the exit code."""
    print(f"{'':29}{'old, ns':>11}{'new, ns':>11}  new speed ÷ old (99% interval)")
    for row in sorted(rows, key=lambda row: row.case.split("/")[0]):
        figures = f"{'':42}"
        if row.old and row.new:
            old, new = statistics.median(row.old), statistics.median(row.new)
            figures = f"{old:11.1f}{new:11.1f}  {row.ratio()}  "
        print(f"{row.case:29}{figures}{row.verdict(tolerance)}".rstrip())
    regressed = sum(row.regressed(tolerance) for row in rows)
    if unsure := sum(row.verdict(tolerance) == "unsure" for row in rows):
        print(f"{unsure} cases look slower, but the noise allows no verdict: try more rounds.")
    if added := sum(row.verdict(tolerance) == "new" for row in rows):
        print(f"{added} of {len(rows)} cases are new, and have nothing to be compared with.")
    print(f"{regressed} of {len(rows)} cases are lost, or slower by over {tolerance:.0%}.")
    return 1 if regressed else 0
