"""The gate's rules on object files. They need no processor that runs the kernel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import disassembly, project
from .builds import Objects
from .project import Variant

ROW_BYTES = 128


@dataclass(frozen=True)
class Finding:
    kernel: str
    rule: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kernel}: {self.rule}: {self.detail}"


def judge(objects: Objects, control: Objects, architecture: str) -> Iterator[Finding]:
    for variant in project.variants_of(architecture):
        kernel = variant.kernel()
        # The rest of a warning names the kernel that runs instead.
        warnings = [
            it for it in objects.warnings() if kernel in re.split(", so |, and uses ", it)[0]
        ]
        if variant.name not in objects.built():
            yield Finding(kernel, "not built", "; ".join(warnings) or objects.output)
            continue
        yield from (Finding(kernel, "warning", warning) for warning in warnings)
        for flag in set(project.REQUIRED_FLAGS) - set(objects.flags(variant)):
            yield Finding(kernel, "lost flag", f"build.rs did not pass {flag}")
        for algorithm in objects.algorithms(variant):
            path = objects.path(algorithm, variant)
            yield from _judge_width(path, variant)
            yield from _judge_unrolling(path, control.path(algorithm, variant), variant)
            if algorithm == "checksum":
                yield from _judge_rows(path, variant)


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
