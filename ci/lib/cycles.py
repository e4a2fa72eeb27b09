"""llvm-mca's estimates of cycles. It takes all data to be in the first cache."""

import functools
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from . import disassembly, project
from .project import Variant
from .tracing import Trace

TURNS = 200
# In the LLVM of distributions, the names of most Arm cores stand for the models of much older ones.
LLVM_MCA = project.TOOLS / "llvm/bin/llvm-mca"
ARM_MODELS = (*(f"neoverse-{it}" for it in ("n1", "n2", "v1", "v2", "v3")), "ampere1", "apple-m1")
MODELS_WITHOUT_EOR3 = ("neoverse-n1",)
# It charges 100 cycles for a call, and cannot follow one.
_LEFT_OUT = re.compile(r"(callq?|retq?|blr?|syscall|svc|lock|rep\w*|notrack)(\s|$)")


def models(variant: Variant, architecture: str) -> tuple[str, ...]:
    if architecture == "aarch64":
        return tuple(
            it for it in ARM_MODELS if variant.name != "eor3" or it not in MODELS_WITHOUT_EOR3
        )
    return ("skylake-avx512",) if variant.vector_bytes == 64 else ("skylake-avx512", "znver3")


def of_trace(trace: Trace, model: str) -> float:
    """Per page, product or row. What ran in shared libraries is left out."""
    return _estimate(assembly_of(trace), trace.program.architecture, model, 1) / trace.units


def assembly_of(trace: Trace) -> str:
    """The input of llvm-mca."""
    listing = _listing(trace.program.path, trace.program.path.stat().st_mtime_ns)
    return _assembly([listing[at] for at in trace.addresses if at in listing])


def of_loop(instructions: Sequence[str], architecture: str, model: str) -> float:
    """Per turn."""
    return _estimate(_assembly(instructions), architecture, model, TURNS) / TURNS


@functools.cache
def _listing(program: Path, _version: int) -> dict[int, str]:
    bodies = disassembly.functions(program).values()
    return {address: text for body in bodies for address, text in body.items()}


def _assembly(instructions: Sequence[str]) -> str:
    return "there:\n" + "".join(map(_line, instructions))


@functools.cache
def _line(instruction: str) -> str:
    if _LEFT_OUT.match(instruction):
        return ""
    return re.sub(r"0x[0-9a-f]+ <.*>|-?\w*(?=\(%rip\))", "there", instruction) + "\n"


# Code that has not changed since the release is then estimated once.
@functools.cache
def _estimate(assembly: str, architecture: str, model: str, turns: int) -> int:
    command = [project.need(str(LLVM_MCA), "tools"), f"-mtriple={project.triple(architecture)}"]
    command += [f"-mcpu={model}", f"-iterations={turns}", "-instruction-info=0"]
    command += ["-resource-pressure=0", *["-mattr=+sha3"] * (architecture == "aarch64")]
    result = subprocess.run(command, input=assembly, capture_output=True, text=True, check=False)
    if result.returncode != 0 or "error:" in result.stderr:
        sys.exit(f"llvm-mca failed on the model {model}:\n{result.stderr[:2000]}")
    return int(re.findall(r"Total Cycles:\s+(\d+)", result.stdout)[0])
