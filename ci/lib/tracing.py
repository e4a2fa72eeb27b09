"""Lists every instruction that the probe runs between its marks.

On x86-64 it steps through them, since valgrind and qemu hide AVX-512, and virtual machines often
lack hardware counters. Elsewhere it reads qemu's log of the blocks that it translated and ran.
"""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from . import project
from .builds import EMULATED, Program
from .project import HOST

TRACE_ME, PEEK_USER, CONTINUE, SINGLE_STEP = 0, 3, 7, 9
RIP_OFFSET = 128

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes, _ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


@dataclass(frozen=True)
class Trace:
    program: Program
    # As in the program's file. Those in shared libraries lie outside it.
    addresses: list[int]
    units: int

    def instructions(self) -> float:
        """Per page, product or row."""
        return len(self.addresses) / self.units


# By kernel and workload.
Traces = dict[tuple[str, str], Trace]


def trace(program: Program, kernels: Sequence[str]) -> Traces:
    cores = sorted(os.sched_getaffinity(0))[: len(kernels)]
    if not cores:
        return {}
    shares = [kernels[index :: len(cores)] for index in range(len(cores))]
    with ProcessPoolExecutor(len(cores)) as pool:
        parts = pool.map(_trace_on_core, cores, [program] * len(cores), shares)
        traces = [item for part in parts for item in part.items()]
    return dict(sorted(traces, key=lambda item: kernels.index(item[0][0])))


def _trace_on_core(core: int, program: Program, kernels: Sequence[str]) -> Traces:
    # On one core, a step needs no interrupt between cores, which is most of its cost.
    os.sched_setaffinity(0, {core})
    stepped = program.architecture == HOST == "x86_64"
    output, runs = (_by_stepping if stepped else _by_emulating)(program, kernels)
    symbols = project.run([project.need("llvm-nm", "tools"), program.path])
    in_file = int(re.findall(r"(\w+) T probe_main$", symbols, re.MULTILINE)[0], 16)
    traces = {}
    for line, addresses in zip(output.splitlines(), runs, strict=True):
        kernel, workload, units, in_memory = line.split("\t")
        shift = int(in_memory, 16) - in_file
        traces[kernel, workload] = Trace(program, [at - shift for at in addresses], int(units))
    return traces


def _request(request: int, process: int) -> None:
    if _ptrace(request, process, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "counting instructions needs ptrace on a child process")


def _by_stepping(program: Program, kernels: Sequence[str]) -> tuple[str, list[list[int]]]:
    runs: list[list[int]] = []
    stepping = False
    with subprocess.Popen(
        [program.path, "trace", *kernels],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: _request(TRACE_ME, 0),
        start_new_session=True,  # Or resizing the terminal would send a mark.
    ) as child:
        while os.WIFSTOPPED(status := os.waitpid(child.pid, 0)[1]):
            stopped_by = os.WSTOPSIG(status)
            if stopped_by == signal.SIGWINCH:
                stepping = not stepping
                runs += [[]] if stepping else []
            elif stopped_by != signal.SIGTRAP:
                os.kill(child.pid, signal.SIGKILL)
                sys.exit(f"{program.path} received {signal.Signals(stopped_by).name}")
            elif stepping:
                runs[-1].append(_ptrace(PEEK_USER, child.pid, RIP_OFFSET, 0))
            _request(SINGLE_STEP if stepping else CONTINUE, child.pid)
        if status != 0:
            sys.exit(f"{program.path} failed")
        return child.communicate()[0], runs


def _by_emulating(program: Program, kernels: Sequence[str]) -> tuple[str, list[list[int]]]:
    runs: list[list[int]] = []
    blocks: dict[int, list[int]] = {}
    block: list[int] = []
    marked = False
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        qemu = project.emulator(program.architecture, EMULATED[program.architecture])
        logging = ["-d", "in_asm,exec,nochain,strace", "-D", log.name]
        output = project.run([*qemu, *logging, program.path, "trace", *kernels])
        for line in log:
            if line.startswith("Trace"):
                if marked:
                    runs[-1] += blocks[int(line.split("/")[1], 16)]
            elif line.startswith("IN:"):
                block = []
            # A long x86 instruction goes on in a second line, which has bytes but no name.
            elif listed := re.match(r"(0x[0-9a-f]+):(?!( +[0-9a-f]{2})+\s*$)", line):
                block.append(int(listed[1], 16))
                blocks[block[0]] = block
            elif "kill(" in line:
                marked = not marked
                runs += [[]] if marked else []
    if not all(runs):
        sys.exit("this qemu's log does not list instructions")
    return output, runs
