"""Jobs that build for another target, and run there."""

import functools
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from lib import project, toolchains
from lib.builds import EMULATED, Probe
from lib.project import HOST, TOOLS

from .outcome import Outcome, kernels
from .suite import FROM_NOTHING, LEAN, STRICT, UNOPTIMISED, WITHOUT_S3, Suite, host_suite

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Target:
    triple: str
    # Debian's name for its cross tools, and qemu's.
    debian: str
    qemu: str
    # The oldest processor of its kind, so that a newer instruction would be illegal.
    model: str
    # Why a 64-bit little-endian machine must decline to judge its clusters.
    foreign: str = ""

    @property
    def architecture(self) -> str:
        return self.triple.split("-")[0]

    def gcc(self) -> str:
        return project.need(f"{self.debian}-gcc", "cross full")

    def runner(self) -> list[str]:
        if self.architecture == HOST:
            return []
        qemu = project.need(f"qemu-{self.qemu}", "cross")
        return [qemu, "-L", f"/usr/{self.debian}", "-cpu", self.model]


AARCH64 = Target("aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "aarch64", "cortex-a53")
PPC64LE = Target("powerpc64le-unknown-linux-gnu", "powerpc64le-linux-gnu", "ppc64le", "power8")
S390X = Target("s390x-unknown-linux-gnu", "s390x-linux-gnu", "s390x", "qemu", foreign="byte order")
I686 = Target("i686-unknown-linux-gnu", "i686-linux-gnu", "i386", "n270", foreign="32-bit")
MUSL = f"{HOST}-unknown-linux-musl"
WASM = "wasm32-wasip1"


def build_suite(triple: str, compiler: str, arguments: list[str], link: bool) -> Suite:
    cargo, variables = toolchains.for_target(triple)
    name = triple.replace("-", "_")
    variables |= STRICT | LEAN | {f"CC_{name}": compiler, f"AR_{name}": "llvm-ar"}
    variables |= {f"CARGO_TARGET_{name.upper()}_LINKER": compiler} if link else {}
    return Suite.build(["test", "--no-run", "--target", triple, *arguments], variables, cargo)


@functools.cache
def probe() -> Probe:
    return Probe("shipped")


def cluster_by_postgres(target: Target, outcome: Outcome) -> Path:
    """Runs the portable C kernels beside PostgreSQL's loop, and returns the cluster that they make."""
    objects = probe().run_build_script(target.debian, STRICT | {"CC": target.gcc()}, target.triple)
    if not objects.succeeded:
        sys.exit(objects.output)
    pg_config = project.need(str(TOOLS / "pg18/bin/pg_config"), "postgres")
    headers = project.run([pg_config, "--includedir-server"]).strip()
    # conda-forge's c.h asks for this header, and was configured for a 64-bit machine.
    (objects.folder / "xlocale.h").touch()
    narrow = ["-D__int128=long long"] if target is I686 else []
    program, cluster = objects.folder / "kernels", objects.folder / "cluster"
    written = [cluster / "base/5/16384", cluster / "global/pg_control"]
    for path in written:
        path.parent.mkdir(parents=True)
    (cluster / "pg_tblspc").mkdir()
    command = [target.gcc(), "-O2", "-Wall", "-Werror", "-fno-strict-aliasing", *narrow]
    command += [f"-DPREFIX={probe().symbol_prefix}portable_", "-isystem", headers]
    files = [HERE / "kernels.c", *objects.folder.glob("*_portable.o")]
    project.run([*command, "-I", objects.folder, "-o", program, *files])
    result = project.attempt([*target.runner(), program, *written])
    faults = (
        [f"c-portable beside PostgreSQL's header: {result.stderr}"] if result.returncode else []
    )
    if not outcome.ran(target.architecture, ["c-portable"], faults).faults:
        print("  c-portable agrees with PostgreSQL's header, built for this target")
    return cluster


def on_linux(target: Target) -> Outcome:
    outcome = Outcome()
    cluster = cluster_by_postgres(target, outcome)
    archive = cluster.with_name("base.tar")
    project.run(["tar", "-cf", archive, "-C", cluster, "."])
    status, words = (2, target.foreign) if target.foreign else (0, "all pages are sound")
    for path in (cluster, archive):
        here = project.attempt([host_suite().program or "", "verify", "--pages-only", path])
        if here.returncode != status or words not in here.stdout + here.stderr:
            outcome.faults.append(f"this host's verdict on its pages: {here.stdout}{here.stderr}")

    if target.architecture == HOST:
        suite = host_suite()
    else:
        suite = build_suite(target.triple, target.gcc(), FROM_NOTHING + WITHOUT_S3, link=True)
    variants = project.variants_of(target.architecture)
    oldest = [variant for variant in variants if variant.name != "eor3"]
    expected = kernels(project.host_variants() if target.architecture == HOST else oldest)
    faults = suite.run(target.runner(), expected) + suite.verify(target.runner(), expected, cluster)
    if target is AARCH64 and target.architecture != HOST:
        # Only the checksum has code of its own for EOR3.
        newest, expected = replace(target, model=EMULATED["aarch64"]).runner(), kernels(variants)
        faults += suite.run(newest, expected, only="^./test/checksum$")
        faults += suite.run_unit_tests(newest, "cpu::") + suite.verify(newest, expected, cluster)
    if target in (S390X, I686):
        info = project.run([*target.runner(), suite.program or "", "info"])
        faults += [] if "does not support" in info else [f"no reason for lacking io_uring: {info}"]
    return outcome.ran(target.architecture, expected, faults)


def on_musl() -> Outcome:
    # Rust's library for this target includes the C library, so it cannot be built from its source.
    if not toolchains.has_library(toolchains.default(), MUSL):
        return Outcome().lacks("musl", "nothing was built for musl")
    compiler = project.need("musl-gcc", "full")
    suite = build_suite(MUSL, compiler, [*FROM_NOTHING, UNOPTIMISED], link=False)
    expected = kernels(project.host_variants())
    faults = suite.run([], expected, quick=True) + suite.verify([], expected)
    if "INTERP" in project.run(["readelf", "--program-headers", suite.program or ""]):
        faults.append("the program is not static")
    return Outcome().ran(HOST, expected, faults + c_library_on_musl(compiler))


def c_library_on_musl(compiler: str) -> list[str]:
    prefix = project.empty_folder("musl")
    variables = STRICT | {"CARGO_BUILD_TARGET": MUSL, f"CC_{MUSL.replace('-', '_')}": compiler}
    project.run([project.ROOT / "capi/install", prefix], variables)
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = project.run(["pkg-config", "--cflags", "--libs", "pagesum"], search).split()
    for test in ("checksum", "numeric", "column", "stream", "queue"):
        source = f"capi/tests/{test}.c"
        project.run([compiler, "-static", "-Wall", "-Werror", source, *flags, "-o", prefix / test])
        project.run([prefix / test, prefix / "pages"])
    one, source = prefix / "one", "capi/tests/one_checksum.c"
    project.run([compiler, "-static", "-DWITH_PAGESUM", source, *flags, "-o", one])
    # With a wrong seed in every kernel the library panics, which must come back as an error.
    one.write_bytes(one.read_bytes().replace(b"\xe9\x36\x1f\x5b", b"\xe8\x36\x1f\x5b"))
    if project.attempt([one]).stdout != "0 none\n":
        return ["a panic in the static library is not caught"]
    print("  capi/install gives the static library, and the C tests pass on it")
    return ["a shared library was installed"] if list(prefix.glob("lib/*.so*")) else []


def on_wasm() -> Outcome:
    if not toolchains.has_library(toolchains.default(), WASM):
        return Outcome().lacks("wasm32", "nothing was built for WASI")
    arguments = ["--package=pagesum", "--no-default-features", "--features=c-kernels,column"]
    suite = build_suite(WASM, "clang", [*arguments, *FROM_NOTHING], link=False)
    # With fast calls into WASI, Node 20 aborts once the module's memory has grown.
    runner = [project.need("node", "full"), "--no-warnings", "--no-turbo-fast-api-calls"]
    runner += ["--experimental-wasi-unstable-preview1", str(HERE / "wasi.mjs")]
    expected = kernels(project.variants_of("wasm32"))
    return Outcome().ran("wasm32", expected, suite.run(runner, expected))
