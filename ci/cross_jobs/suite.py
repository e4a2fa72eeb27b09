"""Builds the test suite and the program, and runs them, if need be under an emulator."""

import functools
import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lib import project
from lib.project import ROOT

STRICT = {"PAGESUM_STRICT": "1"}
# Without the tests that these jobs never run, and their dependencies.
LEAN = {"RUSTFLAGS": "--cfg pagesum_lean"}
FROM_NOTHING = ["--tests", "--locked", "--config=profile.test.debug=false"]
# Builds much faster. Only the tests of NUMERIC run slower, which matters under an emulator.
UNOPTIMISED = "--config=profile.test.package.pagesum.opt-level=0"
# The model checks explore thread schedules, which no kernel or processor changes, and take long.
MODEL_CHECKS = ("model", "model::")
# qemu-user has no io_uring.
REAL_RING = "real_ring"
# If another thread is opening a file, qemu-user's child can inherit a lock of qemu's own, and hang.
FORK_BESIDE_A_READER = "a_forked_child_reads_a_source"
# glibc's sine uses `mffscrni`, which a POWER8 runs as `mffs` and qemu 7.2 refuses. Only this test calls it.
SYSTEM_SINE = "roots_are_the_nearest_doubles"
# qemu-i386 cuts the offset of a mapping to 32 bits. The library then takes the cache for hidden, and
# has no way to keep a caller's frames out of it.
FAR_MAPPING = "unaligned_frames_and_a_partial_last_block"
# Most of the time of an emulated or unoptimised run. The recorded answers reach the same kernels.
LONG_ARITHMETIC = "identities::"
# Slow under an emulator, and only another byte order or word size could change them.
PROGRAM_LOGIC = ["equality::", "manifests::", "output::", "tars::"]
# The sample repositories are those of a little-endian 64-bit machine, and take minutes to emulate.
REPOSITORIES = "repositories::"
# The client for S3 has none of our kernels, takes minutes to build, and needs the target's C headers.
WITHOUT_S3 = [
    "--no-default-features",
    "--features=pagesum/default,pagesum-capi/default,pagesum-cli/c-kernels,pagesum-cli/zstd",
]
EMULATORS_LIKE_THE_HOST = ("qemu-aarch64", "qemu-ppc64le")
# For one test binary, so that a hang is a failure with a name.
TIME_LIMIT = "10m"


@dataclass(frozen=True)
class Suite:
    # Each test binary by name, with the folder of its package.
    tests: dict[str, tuple[Path, Path]]
    program: Path | None

    @staticmethod
    def build(
        arguments: Sequence[str], environment: Mapping[str, str], cargo: str | Path = "cargo"
    ) -> "Suite":
        tests, program = {}, None
        for message in project.cargo_messages([cargo, *arguments], environment):
            if not message.get("executable"):
                continue
            target, executable = message["target"], Path(message["executable"])
            package = Path(message["manifest_path"]).parent
            if message["profile"]["test"]:
                tests[f"{package.relative_to(ROOT)}/{target['kind'][0]}/{target['name']}"] = (
                    executable,
                    package,
                )
            elif (target["name"], target["kind"]) == ("pagesum", ["bin"]):
                program = executable
        return Suite(tests, program)

    def run(
        self, runner: Sequence[str], kernels: Sequence[str], only: str = "", quick: bool = False
    ) -> list[str]:
        """Returns the faults. `kernels` must be exactly the ones that run, best first. `only` is a
        pattern for the names of test binaries. `quick` is for the host's own architecture."""
        skips = [
            MODEL_CHECKS[1],
            *([REAL_RING, FORK_BESIDE_A_READER, REPOSITORIES] if runner else []),
        ]
        skips += [LONG_ARITHMETIC] if quick else []
        if runner and Path(runner[0]).name.startswith(EMULATORS_LIKE_THE_HOST):
            skips += PROGRAM_LOGIC
        skips += [SYSTEM_SINE] if "power8" in runner else []
        skips += [FAR_MAPPING] if "n270" in runner else []
        arguments = ["--show-output", *(f"--skip={name}" for name in skips)]
        environment = {
            "PAGESUM_EXPECT_KERNELS": " ".join(kernels),
            "PAGESUM_EXPECT_CHOSEN": kernels[0],
        }
        if runner:
            # Without G_SLICE, qemu can deadlock in GLib's allocator when one test of several forks.
            environment |= {"PAGESUM_TEST_RUNNER": " ".join(runner), "G_SLICE": "always-malloc"}
        names = [name for name in self.tests if not name.endswith(f"/{MODEL_CHECKS[0]}")]
        names = [name for name in names if re.search(only, name)]

        def run_one(name: str) -> tuple[int, str]:
            executable, package = self.tests[name]
            variables = environment | {"CARGO_MANIFEST_DIR": str(package)}
            result = project.attempt(
                ["timeout", "--signal=KILL", TIME_LIMIT, *runner, executable, *arguments],
                variables,
                package,
            )
            return result.returncode, result.stdout + result.stderr

        with ThreadPoolExecutor(project.CORES) as pool:
            results = dict(zip(names, pool.map(run_one, names), strict=True))
        faults = [
            f"{name} ended with status {status}:\n{_failures(log)}"
            for name, (status, log) in results.items()
            if status
        ]
        logs = "".join(log for _, log in results.values())
        if f"kernels under test: {' '.join(kernels)}\n" not in logs:
            faults.append(f"the tests did not run on exactly these kernels: {' '.join(kernels)}")

        passed, ignored, skipped = (
            sum(map(int, re.findall(rf"(\d+) {word};", logs)))
            for word in ("passed", "ignored", "filtered out")
        )
        left_out = ", ".join(["the doc tests", *(name for name in self.tests if name not in names)])
        print(f"  {passed} tests passed on {' '.join(kernels)}")
        print(
            f"  left to the host: {ignored} that need a server or a tool, "
            f"{skipped} that match {' or '.join(skips)}, {left_out}"
        )
        return faults

    def run_unit_tests(self, runner: Sequence[str], prefix: str) -> list[str]:
        """Returns the faults of the library's own tests whose names start like this."""
        executable, package = self.tests["./lib/pagesum"]
        result = project.attempt([*runner, executable, prefix], folder=package)
        passed = re.search(r"test result: ok. ([1-9]\d*) passed", result.stdout)
        if not passed:
            return [f"the tests in {prefix} failed:\n{_failures(result.stdout + result.stderr)}"]
        print(f"  {passed[1]} tests passed in {prefix}")
        return []

    def verify(
        self, runner: Sequence[str], kernels: Sequence[str], sample: Path = ROOT / "sample/cluster"
    ) -> list[str]:
        """Returns the faults of `pagesum verify` on sound pages, with each kernel."""
        if not self.program:
            return ["the pagesum program was not built"]
        for option, kernel in [([], kernels[0]), *((["--kernel", name], name) for name in kernels)]:
            verify: project.Command = [self.program, "verify", "--pages-only", "--json"]
            result = project.attempt([*runner, *verify, *option, sample])
            report = json.loads(result.stdout) if result.returncode == 0 else {}
            if report.get("kernel") != kernel or report["pages"] <= report["new_pages"]:
                output = result.stdout + result.stderr
                return [f"`pagesum verify` on {kernel}: status {result.returncode}\n{output}"]
        print(f"  pagesum verify chose {kernels[0]}; {report['pages']} sound pages on each kernel")
        return []


@functools.cache
def host_suite() -> Suite:
    """The very binaries that `cargo test` has built."""
    return Suite.build(["test", "--no-run"], STRICT)


def _failures(log: str) -> str:
    """Without the output of the tests that passed."""
    return log[max(log.find("\nfailures:\n"), 0) :]
