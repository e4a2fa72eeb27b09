"""The regression gate's rules on what runs. None reads a clock, or expects exact instructions.

A build is held against two others, made in the same run. The control has the same sources and the
right flags, so it shows what the build has lost. The release has the same settings and older
sources, so it shows what the sources have lost.
"""

import functools
import itertools
import sys
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import cycles, disassembly, object_rules, project, tracing, trees, unavailable
from .builds import Objects, Probe, Program
from .disassembly import Loop
from .object_rules import Finding
from .project import HOST, Variant
from .settings import Settings
from .tracing import Trace, Traces

# Of the instructions of the control, of the release, and of a kernel that is displaced.
ALLOWANCE = 1.02
# Of the C control's instructions.
RUST_ALLOWANCE = 1.5
RUST_PORTABLE_ALLOWANCE = 2.0
# Of the instructions of the kernel with vectors half as wide.
WIDER_ALLOWANCE = 0.85
# Of the release's cycles. The choice of registers alone moves an estimate by a few hundredths.
CYCLES_ALLOWANCE = 1.05
# More instructions are a fair price for so few of the other code's cycles, on every model. The
# method for a lone page on Intel's processors pays it.
CYCLES_THAT_EXCUSE = 0.9


@functools.cache
def _accepted_losses() -> dict[tuple[str, str, str], float]:
    entries = tomllib.loads((project.ROOT / "ci/released/slower.toml").read_text()).get(
        "slower", []
    )
    return {
        (entry["kernel"], work, model): entry["limit"]
        for entry in entries
        for work, model in itertools.product(entry["works"], entry["models"])
    }


@dataclass(frozen=True)
class Estimate:
    kernel: str
    work: str
    model: str
    cycles: float
    released_cycles: float

    def findings(self) -> Iterator[Finding]:
        allowance = _accepted_losses().get((self.kernel, self.work, self.model), CYCLES_ALLOWANCE)
        if self.cycles > self.released_cycles * allowance:
            detail = f"{self.cycles:.4g} for `{self.work}` on {self.model}"
            yield Finding(
                self.kernel, "cycles", f"{detail}; the release takes {self.released_cycles:.4g}"
            )


class Gate:
    """Judges builds for one architecture."""

    def __init__(self, settings: Settings, name: str = "gate") -> None:
        self.settings, self.architecture = settings, settings.architecture
        self._name = f"{name}-{self.architecture}"
        self.control_compiler = settings.control_compiler()
        self.probe = self._build("shipped")
        everything = project.variants_of(self.architecture)
        emulated = [variant for variant in everything if variant.vector_bytes < 64]
        # Narrowest first.
        self.running = project.host_variants() if self.architecture == HOST else emulated
        self.not_running = [variant for variant in everything if variant not in self.running]
        self._traces: dict[Program, Traces] = {}

    def _build(self, name: str, tree: Path = project.ROOT) -> Probe:
        name, variables = f"{self._name}-{name}", self.settings.variables
        return Probe(name, variables, tree=tree, architecture=self.architecture)

    @functools.cached_property
    def release(self) -> Probe:
        return self._build("release", trees.of_release())

    @functools.cached_property
    def control(self) -> Objects:
        """The kernels compiled with the right flags, out of reach of build.rs and its flags."""
        objects = Objects(project.empty_folder(f"{self._name}-control"))

        def compile_one(algorithm: str, variant: Variant) -> None:
            command = [*self.control_compiler, "-std=gnu11", "-ffreestanding", "-fPIC"]
            command += ["-ffunction-sections", "-fdata-sections", "-c", f"kernels/{algorithm}.c"]
            command += ["-o", str(objects.path(algorithm, variant))]
            command += [f"-DKERNEL_PREFIX={self.probe.symbol_prefix}{variant.name}_"]
            command += [f"-DKERNEL_IS_{variant.name.upper()}"]
            command += [f"-DKERNEL_VECTOR_BYTES={variant.vector_bytes}"]
            flags = project.table_row(algorithm, f"needs {variant.name}")
            errors = []
            for baseline in project.BASELINES[self.architecture]:
                result = project.attempt(
                    [*command, *variant.with_baseline(baseline), *flags, *project.REQUIRED_FLAGS]
                )
                if result.returncode == 0:
                    return
                errors.append(result.stderr)
            sys.exit(f"the control does not compile:\n{errors[0]}")

        rows = [
            (algorithm, variant)
            for algorithm in project.ALGORITHMS
            for variant in project.c_variants(algorithm, self.architecture)
        ]
        with ThreadPoolExecutor(project.CORES) as pool:
            list(pool.map(lambda row: compile_one(*row), rows))
        return objects

    @functools.cached_property
    def control_program(self) -> Program:
        return self.probe.link(self.control)

    def kernels(self) -> list[str]:
        """Those of the shipped build that run here."""
        wanted = [variant.kernel(family) for family in ("c", "rust") for variant in self.running]
        runs = self.probe.program.info()["runs"]
        return [kernel for kernel in wanted if kernel in runs]

    def _traces_of(self, program: Program, kernels: Sequence[str]) -> Traces:
        """For the control and the release, which never change."""
        known = self._traces.setdefault(program, {})
        missing = set(kernels) & set(program.info()["runs"]) - {kernel for kernel, _ in known}
        known |= tracing.trace(program, sorted(missing))
        return known

    def control_traces(self, traces: Traces) -> Traces:
        """Of the C kernel with the same instruction set. Plain loops have no such equal."""
        names = {key: _control_kernel(*key) for key in traces if not project.runs_plain_loops(*key)}
        known = self._traces_of(self.control_program, list(names.values()))
        return {(kernel, work): known[name, work] for (kernel, work), name in names.items()}

    def release_traces(self, traces: Traces) -> Traces:
        """Of those kernels that the release has too."""
        known = self._traces_of(self.release.program, [kernel for kernel, _ in traces])
        return {key: known[key] for key in traces if key in known}

    def judge_objects(self, objects: Objects) -> Iterator[Finding]:
        return object_rules.judge(objects, self.control, self.architecture)

    def judge_coverage(self, program: Program) -> Iterator[Finding]:
        """So that no kernel escapes the other rules."""
        info = program.info()
        for algorithm in set(project.ALGORITHMS) - set(info["traced"]):
            yield Finding(algorithm, "coverage", "benches/kernels has no traced workload for it")
        for variant in self.running:
            if (kernel := variant.kernel("rust")) not in info["runs"]:
                yield Finding(kernel, "coverage", "this processor has it, but it does not run")
        for refusal in info["refused"]:
            if "wrong answers" in refusal:
                yield Finding(refusal.split()[1], "coverage", refusal)

    def judge_against_control(self, traces: Traces) -> Iterator[Finding]:
        for (kernel, work), control in self.control_traces(traces).items():
            rust = RUST_PORTABLE_ALLOWANCE if kernel == "rust-portable" else RUST_ALLOWANCE
            allowance = ALLOWANCE if kernel.startswith("c-") else rust
            yield from _over(traces, kernel, work, control, allowance, "control", "the control")

    def judge_against_release(self, traces: Traces) -> Iterator[Finding]:
        for (kernel, work), released in self.release_traces(traces).items():
            for over in _over(traces, kernel, work, released, ALLOWANCE, "release", "the release"):
                if not self._takes_fewer_cycles(traces, kernel, work, released):
                    yield over

    def _models(self, kernel: str, work: str) -> list[str]:
        models = cycles.models(project.variant_of(kernel), self.architecture)
        # With RUSTFLAGS, any Rust kernel may hold instructions that this model does not know.
        widened = kernel.startswith("rust-") and self.settings.changes_rust_features()
        # So may plain loops, which take the host's widest vectors under any kernel.
        widened |= project.runs_plain_loops(kernel, work) and self.running[-1].vector_bytes == 64
        return [model for model in models if model != "znver3" or not widened]

    def _takes_fewer_cycles(self, traces: Traces, kernel: str, work: str, other: Trace) -> bool:
        trace = traces[kernel, work]
        return all(
            cycles.of_trace(trace, model) <= cycles.of_trace(other, model) * CYCLES_THAT_EXCUSE
            for model in self._models(kernel, work)
        )

    def judge_displacement(self, traces: Traces) -> Iterator[Finding]:
        """Dispatch prefers each kernel to all narrower ones of its family."""
        for kernel, work in traces:
            family, variant = kernel.split("-")[0], project.variant_of(kernel)
            if family == "rust" and self.settings.changes_rust_features():
                continue
            for narrower in self.running[: self.running.index(variant)]:
                if displaced := traces.get((name := narrower.kernel(family), work)):
                    wider = variant.vector_bytes > narrower.vector_bytes
                    allowance = WIDER_ALLOWANCE if wider else ALLOWANCE
                    for over in _over(
                        traces, kernel, work, displaced, allowance, "displaces", name
                    ):
                        if not self._takes_fewer_cycles(traces, kernel, work, displaced):
                            yield over

    def judge_dispatch(self, program: Program) -> Iterator[Finding]:
        """Checks the library's choice, and that plain calls work as little as the best kernel."""
        best, chosen = self.running[-1].kernel(), program.info()["chosen"][0]
        if chosen != best:
            yield Finding(chosen, "dispatch", f"it was chosen, but this processor runs {best}")
        plain = {
            (chosen, work): trace
            for (_, work), trace in tracing.trace(program, ["default"]).items()
        }
        general = [variant for variant in self.running if not variant.only][-1].kernel()
        control = self._traces_of(self.control_program, [best, general])
        for _, work in plain:
            if base := control.get((best, work)) or control.get((general, work)):
                yield from _over(plain, chosen, work, base, ALLOWANCE, "dispatch", best)

    def changed_since_release(self, traces: Traces) -> Traces:
        """Leaves out those that run the release's very instructions, and so take its cycles."""
        released = self.release_traces(traces)
        return {
            key: traces[key]
            for key, old in released.items()
            if cycles.assembly_of(traces[key]) != cycles.assembly_of(old)
        }

    def estimate_traces(self, traces: Traces) -> list[Estimate]:
        released = self.release_traces(traces)

        def estimate(kernel: str, work: str, model: str) -> Estimate:
            pair = (cycles.of_trace(side[kernel, work], model) for side in (traces, released))
            return Estimate(kernel, work, model, *pair)

        jobs = [(*key, model) for key in released for model in self._models(*key)]
        with ThreadPoolExecutor(project.CORES) as pool:
            return list(pool.map(lambda job: estimate(*job), jobs))

    def _loops(self, objects: Objects, variant: Variant) -> dict[str, Loop]:
        """Each function's busiest loop, whichever algorithm it belongs to."""
        paths = objects.folder.glob(f"*_{variant.name}.o")
        found = (disassembly.busiest_loops(path, variant.vector_bytes) for path in sorted(paths))
        return {function: loop for loops in found for function, loop in loops.items()}

    def estimate_loops(self, objects: Objects, variant: Variant) -> Iterator[Estimate]:
        """For code that cannot run here: each function's busiest loop. Its cycles are divided by
        its multiplies, or else by its additions, so that unrolling it further changes nothing."""
        width = variant.vector_bytes
        ours, released = (self._loops(side, variant) for side in (objects, self.release.objects))
        for function in sorted(ours.keys() & released.keys()):
            loops = (ours[function], released[function])
            unit, counts = "a multiply", [loop.multiplies(width) for loop in loops]
            if not all(counts):
                unit, counts = "an operation", [loop.arithmetic(width) for loop in loops]
            for model in cycles.models(variant, self.architecture):
                pair = (
                    cycles.of_loop(loop.instructions, self.architecture, model) / count
                    for loop, count in zip(loops, counts, strict=True)
                )
                yield Estimate(variant.kernel(), f"{unit} in {function}", model, *pair)

    def new_since_release(self, objects: Objects, traces: Traces) -> list[str]:
        """What the rules `release` and `cycles` cannot judge, because the release lacks it."""
        released = self.release_traces(traces)
        new = [f"{kernel}: `{work}`" for kernel, work in traces if (kernel, work) not in released]
        for variant in project.variants_of(self.architecture):
            ours, old = (self._loops(side, variant) for side in (objects, self.release.objects))
            new += [f"{variant.kernel()}: the loop of {name}" for name in sorted(ours.keys() - old)]
        return new

    def report_unavailable(self) -> None:
        """Qemu and this processor must run every kernel that ci/unavailable.txt does not excuse."""
        for variant in self.not_running:
            c, rust = variant.kernel(), variant.kernel("rust")
            consequence = f"{c} was judged only by its machine code, and {rust} not at all"
            unavailable.report(variant.name, consequence)
        runs_ifma = self.architecture == HOST and "avx512ifma" in project.host_flags()
        if self.architecture == "x86_64" and not runs_ifma:
            unavailable.report("ifma", "the IFMA product was judged only by its machine code")

    def estimates(self, traces: Traces) -> list[Estimate]:
        """Of the shipped build."""
        # A processor that has AVX-512 runs only one of the two methods for a lone page.
        unseen = [v for v in project.variants_of(self.architecture) if v.vector_bytes == 64]
        loops = (self.estimate_loops(self.probe.objects, variant) for variant in unseen)
        return [*self.estimate_traces(traces), *itertools.chain(*loops)]


def _control_kernel(kernel: str, work: str) -> str:
    # Only C has IFMA, with which it takes half the instructions.
    if (kernel, work) == ("rust-avx512", "multiply") and "avx512ifma" in project.host_flags():
        return "c-avx2"
    return project.variant_of(kernel).kernel()


def _over(
    traces: Traces, kernel: str, work: str, base: Trace, allowance: float, rule: str, name: str
) -> Iterator[Finding]:
    count, limit = traces[kernel, work].instructions(), base.instructions()
    if count > limit * allowance:
        yield Finding(
            kernel, rule, f"{count:.1f} instructions for `{work}`; {name} takes {limit:.1f}"
        )


def for_each_architecture() -> Iterator[Gate]:
    """With the caller's settings, the host first."""
    for architecture in sorted(project.ARCHITECTURES, key=lambda name: name != HOST):
        settings = Settings.of(architecture, project.given_settings())
        print(f"== {settings.describe()}", flush=True)
        yield Gate(settings)
