"""Paths, commands and facts that the Python scripts in ci/ share."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parents[2]
TARGET_DIR = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
TOOLS = Path(os.environ.get("PAGESUM_TOOLS", "/var/tmp/pagesum-tools"))
HOST = platform.machine()
ARCHITECTURES = ("x86_64", "aarch64")
CORES = len(os.sched_getaffinity(0))
# The rows of each, by its name.
ALGORITHMS = {
    rows.split()[0]: rows
    for rows in (ROOT / "kernels/variants.txt").read_text().split("\nalgorithm")[1:]
}
RELEASE = (ROOT / "ci/released/commit").read_text().strip()
# The variables that steer a build.
STEERING = re.compile(
    r"((HOST|TARGET)_)?(CC|CFLAGS|AR)(_.*)?|(CARGO_ENCODED_)?RUSTFLAGS|PAGESUM_(STRICT|KERNEL_CFLAGS)"
)

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Variant:
    """What a variant must be. It repeats kernels/variants.txt, since it is the check on it."""

    name: str
    architecture: str | None
    vector_bytes: int
    flags: str
    cpu_features: str
    # The algorithms that it has code for, if it leaves the others to the variant below.
    only: tuple[str, ...] = ()

    def with_baseline(self, baseline: str) -> list[str]:
        """The flags for its instruction set."""
        return f"{baseline}{'' if self.flags.startswith('+') else ' '}{self.flags}".split()

    def kernel(self, family: str = "c") -> str:
        return f"{family}-{self.name.replace('sse42', 'sse4.2')}"


REQUIRED_FLAGS = ("-O2", "-ftree-vectorize", "-funroll-loops")
# The first that the compiler takes. The others are zig's.
BASELINES = {
    "x86_64": ("-march=x86-64 -mtune=generic", "-march=x86_64 -mevex512", "-march=x86_64"),
    "aarch64": ("-march=armv8-a", "-mcpu=generic"),
}
VARIANTS = (
    Variant("portable", None, 16, "", ""),
    Variant("sse42", "x86_64", 16, "-msse4.2", "sse4_2"),
    Variant("avx2", "x86_64", 32, "-mavx2", "avx2"),
    Variant(
        "avx512",
        "x86_64",
        64,
        "-mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=512",
        "avx512f avx512vl avx512bw avx512dq",
    ),
    Variant("neon", "aarch64", 16, "", "asimd"),
    Variant("eor3", "aarch64", 16, "+sha2+sha3", "asimd sha2 sha3 sha512", ("checksum",)),
)


def variants_of(architecture: str) -> list[Variant]:
    """Narrowest first."""
    return [variant for variant in VARIANTS if variant.architecture in (None, architecture)]


def variant_of(kernel: str) -> Variant:
    return next(variant for variant in VARIANTS if kernel == variant.kernel(kernel.split("-")[0]))


def table_row(algorithm: str, start: str) -> list[str]:
    """The words of an algorithm's rows that start like this, such as `needs avx2`."""
    pattern = "^" + start.replace(" ", " +") + " (.*)"
    return " ".join(re.findall(pattern, ALGORITHMS[algorithm], re.MULTILINE)).split()


def c_variants(algorithm: str, architecture: str) -> list[Variant]:
    """Those for which it has C."""
    return [v for v in variants_of(architecture) if algorithm in algorithms_of(v)]


def algorithms_of(variant: Variant) -> list[str]:
    """Those that have C for it."""
    names = variant.only or ALGORITHMS
    return [name for name in names if variant.name not in table_row(name, "skips")]


def runs_plain_loops(kernel: str, workload: str) -> bool:
    """Whether this is the untuned side of an algorithm that is tuned only in C."""
    algorithm = workload.split("-")[0]
    only_in_c = algorithm in ALGORITHMS and algorithm not in algorithms_of(VARIANTS[0])
    return only_in_c and (kernel.startswith("rust-") or kernel == "c-portable")


def host_flags() -> set[str]:
    """The features of this processor, by the word of Linux and not of the library."""
    return set(Path("/proc/cpuinfo").read_text().split())


def host_variants() -> list[Variant]:
    """Those that this processor runs."""
    present = host_flags()
    return [
        variant for variant in variants_of(HOST) if present >= set(variant.cpu_features.split())
    ]


def triple(architecture: str) -> str:
    return f"{architecture}-unknown-linux-gnu"


def gcc_for(architecture: str) -> str:
    return (
        need("gcc", "tools")
        if architecture == HOST
        else need(f"{architecture}-linux-gnu-gcc", "cross")
    )


def emulator(architecture: str, model: str) -> list[str]:
    libraries = [] if architecture == HOST else ["-L", f"/usr/{architecture}-linux-gnu"]
    # Without check=off, qemu lists the features that it cannot emulate on the program's stderr.
    options = ",check=off" if architecture == "x86_64" else ""
    return [need(f"qemu-{architecture}", "cross"), *libraries, "-cpu", model + options]


def need(program: str, group: str) -> str:
    if not shutil.which(program):
        sys.exit(f"{program} is missing: run `ci/install {group}`")
    return program


def clean_environment(changes: Mapping[str, str] | None = None) -> dict[str, str]:
    """The caller's, without what steers a build: each script sets that itself."""
    kept = {name: value for name, value in os.environ.items() if not STEERING.fullmatch(name)}
    return kept | dict(changes or {})


def attempt(
    command: Command, environment: Mapping[str, str] | None = None, folder: Path = ROOT
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=clean_environment(environment),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def run(command: Command, environment: Mapping[str, str] | None = None, folder: Path = ROOT) -> str:
    """The output of a command that must succeed."""
    result = attempt(command, environment, folder)
    if result.returncode != 0:
        words = " ".join(map(str, command))
        sys.exit(f"`{words}` failed with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def cargo_messages(
    command: Command, environment: Mapping[str, str], style: str = "json-render-diagnostics"
) -> list[dict[str, Any]]:
    output = run([*command, f"--message-format={style}"], environment)
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def empty_folder(name: str) -> Path:
    folder = TARGET_DIR / "ci" / Path(sys.argv[0]).name / re.sub(r"[^\w.=-]+", "_", name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def print_figure(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a table between the markers by which benches/run finds its place in the docs."""
    print(f"<!-- figure: {name} -->\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print("<!-- end -->", flush=True)


def given_settings() -> dict[str, str]:
    """What the caller has set to steer a build."""
    return {name: value for name, value in os.environ.items() if STEERING.fullmatch(name)}


def processor() -> str:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = str(cpu.get("model name", HOST))
    if "cpu family" in cpu:
        name += f" (family {cpu['cpu family']}, model {cpu['model']})"
        name += f", {float(cpu['cpu MHz']) / 1000:.1f} GHz"
    return f"{name}, {CORES} cores{', virtual' if 'hypervisor' in cpu.get('flags', '') else ''}"


def exit_with_verdict(main: Callable[[], int]) -> NoReturn:
    """For a script whose status 1 is a verdict. If it gives up, the status is 2."""
    try:
        sys.exit(main())
    except SystemExit as ending:
        if not isinstance(ending.code, str):
            raise
        print(ending.code, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.exit(2)
