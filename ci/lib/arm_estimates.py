"""Compares the Arm kernels with PostgreSQL's loop and with scalar code, by estimated cycles."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from . import cycles, project, tracing
from .builds import Program
from .object_rules import Finding
from .tracing import Traces

ARCHITECTURE = "aarch64"
# The least speed of a kernel, as a share of its peer's.
LEAST_SPEED = 0.98
# Two runs of the same loops differ in less than this share of their instructions, counted by mnemonic.
SAME_LOOPS = 0.02
# That of a batch of checksums, on the cores where EOR3 must pay.
SPEED_WITH_EOR3 = dict.fromkeys(("neoverse-v3", "ampere1", "apple-m1"), 1.3)


@dataclass(frozen=True)
class Comparison:
    kernel: str
    work: str
    model: str
    peer: str
    cycles: float
    peer_cycles: float

    def speed(self) -> float:
        return self.peer_cycles / self.cycles

    def findings(self) -> Iterator[Finding]:
        is_goal = self.kernel.endswith("eor3") and self.work == "batch"
        least = SPEED_WITH_EOR3.get(self.model, LEAST_SPEED) if is_goal else LEAST_SPEED
        if self.speed() < least:
            detail = (
                f"`{self.work}` has {self.speed():.3f} of the speed of {self.peer} on {self.model}"
            )
            yield Finding(self.kernel, "peer", f"{detail}, and must have {least}")


def stock_traces() -> Traces:
    """Of the loop in PostgreSQL's installed header, built as packages build it."""
    folder = project.empty_folder("stock")
    pg_config = project.need(str(project.TOOLS / "pg18/bin/pg_config"), "postgres")
    # conda-forge's c.h asks for this header, and uses nothing from it.
    (folder / "xlocale.h").touch()
    command = [project.gcc_for(ARCHITECTURE), *project.REQUIRED_FLAGS, "-fno-strict-aliasing"]
    command += ["-isystem", project.run([pg_config, "--includedir-server"]).strip(), f"-I{folder}"]
    project.run([*command, "ci/lib/stock_probe.c", "-o", folder / "probe"])
    return tracing.trace(Program(folder / "probe", ARCHITECTURE), ["stock"])


def _compare(jobs: list[tuple[str, str, str, str]], traces: Traces) -> list[Comparison]:
    def compare(kernel: str, work: str, model: str, peer: str) -> Comparison:
        pair = (cycles.of_trace(traces[it, work], model) for it in (kernel, peer))
        return Comparison(kernel, work, model, peer, *pair)

    with ThreadPoolExecutor(project.CORES) as pool:
        return list(pool.map(lambda job: compare(*job), jobs))


def against_stock(traces: Traces) -> list[Comparison]:
    """Each checksum kernel, on every model that can run it."""
    kernels = [it for it, work in traces if work == "page" and not it.endswith("portable")]
    jobs = [
        (kernel, work, model, "stock")
        for kernel in kernels
        for work in ("page", "batch")
        for model in cycles.models(project.variant_of(kernel), ARCHITECTURE)
    ]
    return _compare(jobs, traces | stock_traces())


def against_plain_loops(traces: Traces) -> list[Comparison]:
    """The NUMERIC and column kernels. Work for which both run the same loops is left out."""

    def mnemonics(kernel: str, work: str) -> Counter[str]:
        lines = cycles.assembly_of(traces[kernel, work]).splitlines()
        return Counter(line.partition(" ")[0] for line in lines)

    jobs = []
    for kernel, work in traces:
        peer = "rust-portable" if project.runs_plain_loops("c-portable", work) else "c-portable"
        if kernel == "c-neon" and ("c-eor3", work) not in traces:
            ours, theirs = mnemonics(kernel, work), mnemonics(peer, work)
            if ((ours - theirs) + (theirs - ours)).total() > SAME_LOOPS * theirs.total():
                jobs += [(kernel, work, model, peer) for model in cycles.ARM_MODELS]
    return _compare(jobs, traces)
