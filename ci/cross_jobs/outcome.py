"""What a job found, what it ran, and what it could not."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lib import unavailable
from lib.project import Variant


@dataclass
class Outcome:
    faults: list[str] = field(default_factory=list)
    # Some or all of the job needs what ci/unavailable.txt lists. It does not count as passed.
    unavailable: bool = False
    # Each with its architecture.
    executed: set[tuple[str, str]] = field(default_factory=set)

    def lacks(self, name: str, consequence: str) -> "Outcome":
        unavailable.report(name, consequence)
        self.unavailable = True
        return self

    def ran(self, architecture: str, kernels: Sequence[str], faults: Sequence[str]) -> "Outcome":
        self.faults += faults
        self.executed |= {(architecture, kernel) for kernel in kernels if not faults}
        return self


def kernels(variants: Sequence[Variant], families: Sequence[str] = ("c", "rust")) -> list[str]:
    """In the order that dispatch must prefer them."""
    portable, *vector = variants
    return [
        variant.kernel(family)
        for group in (vector[::-1], [portable])
        for family in families
        for variant in group
    ]
