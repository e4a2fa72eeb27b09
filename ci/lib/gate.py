"""The regression gate's rules. None reads a clock, or expects exact instructions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import counting, disassembly, project
from .builds import Objects, Probe, probe_info
from .counting import Counts
from .project import HOST, Variant

# Of the control's instructions.
C_ALLOWANCE = 1.02
RUST_ALLOWANCE = 1.5
# SSE2 has no 32-bit multiply, and gcc and LLVM make up for it in different ways.
RUST_PORTABLE_ALLOWANCE = 2.0
# Of the instructions of the kernel with vectors half as wide.
WIDER_ALLOWANCE = 0.85
ROW_BYTES = 128


@dataclass(frozen=True)
class Finding:
    kernel: str
    rule: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kernel}: {self.rule}: {self.detail}"


class Gate:
    """Holds the control, and judges builds against it."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.variants = project.host_variants()
        self.kernels = [variant.kernel() for variant in self.variants]
        self.controls = {
            architecture: probe.control(architecture) for architecture in project.ARCHITECTURES
        }
        self.control_counts = counting.instructions(probe.link(self.controls[HOST]), self.kernels)

    def judge_objects(self, objects: Objects, architecture: str) -> Iterator[Finding]:
        for variant in project.variants_of(architecture):
            kernel = variant.kernel()
            if variant.name not in objects.built():
                causes = [warning for warning in objects.warnings() if kernel in warning]
                yield Finding(kernel, "not built", "; ".join(causes) or objects.output)
                continue
            for flag in set(project.REQUIRED_FLAGS) - set(objects.flags(variant)):
                yield Finding(kernel, "lost flag", f"the compiler did not get {flag}")
            for source in project.SOURCES:
                control = self.controls[architecture].path(source, variant)
                yield from _judge_width(objects.path(source, variant), variant)
                yield from _judge_unrolling(objects.path(source, variant), control, variant)
                if source == "checksum":
                    yield from _judge_rows(objects.path(source, variant), variant)

    def judge_counts(self, counts: Counts) -> Iterator[Finding]:
        for (kernel, workload), count in counts.items():
            family, name = kernel.split("-")
            control = self.control_counts[f"c-{name}", workload]
            rust_allowance = RUST_PORTABLE_ALLOWANCE if name == "portable" else RUST_ALLOWANCE
            if count > control * (C_ALLOWANCE if family == "c" else rust_allowance):
                yield Finding(
                    kernel,
                    "instructions",
                    f"{count:.0f} for `{workload}`; the control takes {control:.0f}",
                )
            # The control shares the sources, so only this shows if they stop using the width.
            width = next(
                variant.vector_bytes
                for variant in self.variants
                if variant.kernel(family) == kernel
            )
            for narrower in (
                other.kernel(family) for other in self.variants if other.vector_bytes * 2 == width
            ):
                limit = counts.get((narrower, workload))
                if limit and count > limit * WIDER_ALLOWANCE:
                    yield Finding(
                        kernel,
                        "instructions",
                        f"{count:.0f} for `{workload}`; {narrower} takes {limit:.0f}",
                    )

    def judge_dispatch(self, program: Path) -> Iterator[Finding]:
        """Checks the library's choice, and that plain calls work as little as the best kernel."""
        best, chosen = self.kernels[-1], probe_info(program)["chosen"][0]
        if chosen != best:
            yield Finding(chosen, "dispatch", f"it was chosen, but this processor runs {best}")
        for (_, workload), count in counting.instructions(program, ["default"]).items():
            control = self.control_counts[best, workload]
            if count > control * C_ALLOWANCE:
                yield Finding(
                    chosen,
                    "dispatch",
                    f"{count:.0f} instructions for `{workload}`; {best} takes {control:.0f}",
                )


def _judge_width(path: Path, variant: Variant) -> Iterator[Finding]:
    kernel, bits = variant.kernel(), variant.vector_bytes * 8
    if variant.architecture and not any(
        loop.multiplies(variant.vector_bytes) for loop in disassembly.inner_loops(path)
    ):
        yield Finding(kernel, "width", f"no loop of {path.name} has a {bits}-bit multiply")
    for function, body in disassembly.functions(path).items():
        for instruction in body.values():
            width = disassembly.register_bytes(instruction)
            needs_avx = width > 0 and instruction.startswith("v")
            if width > variant.vector_bytes or (needs_avx and variant.vector_bytes == 16):
                yield Finding(
                    kernel, "width", f"{function} has `{instruction}`, of a higher instruction set"
                )
                break


def _judge_unrolling(path: Path, control: Path, variant: Variant) -> Iterator[Finding]:
    width = variant.vector_bytes
    loops = disassembly.busiest_loops(path, width)
    for function, wanted in disassembly.busiest_loops(control, width).items():
        if function not in loops:
            yield Finding(
                variant.kernel(),
                "width",
                f"{function} lost its {width * 8}-bit loop",
            )
        elif (found := loops[function].arithmetic(width)) < wanted.arithmetic(width):
            detail = (
                f"{function} has {found} vector operations a turn, not {wanted.arithmetic(width)}"
            )
            yield Finding(variant.kernel(), "unrolling", detail)


def _judge_rows(path: Path, variant: Variant) -> Iterator[Finding]:
    """A checksum loop over less than a row keeps its state in memory."""
    for function, loop in disassembly.busiest_loops(path, variant.vector_bytes).items():
        covered = loop.multiplies(variant.vector_bytes) * variant.vector_bytes
        if variant.architecture and 0 < covered < ROW_BYTES:
            yield Finding(
                variant.kernel(),
                "unrolling",
                f"{function} hashes {covered} bytes a turn, not a whole row",
            )
