"""Jobs on older processors and other toolchains, and those that only check types."""

import shutil

from lib import builds, project, toolchains
from lib.project import HOST, ROOT, TARGET_DIR

from .outcome import Outcome, kernels
from .suite import FROM_NOTHING, LEAN, STRICT, UNOPTIMISED, WITHOUT_S3, Suite, host_suite
from .targets import build_suite

# qemu's processor, and the widest variant that it runs.
X86_MODELS = {"qemu64": "portable", "Nehalem": "sse42", "Haswell": "avx2"}
# The program and the C library need Unix.
UNIX = ["--package=pagesum", "--package=pagesum-cli", "--package=pagesum-capi", *WITHOUT_S3]
TYPE_CHECKS = {
    "macOS": ("aarch64-apple-darwin", UNIX),
    "FreeBSD": ("x86_64-unknown-freebsd", UNIX),
    "armv7": ("armv7-unknown-linux-gnueabihf", UNIX),
    "Windows": ("x86_64-pc-windows-msvc", ["--package=pagesum"]),
}


def on_x86(model: str) -> Outcome:
    variants, triple = project.variants_of("x86_64"), project.triple("x86_64")
    count = [variant.name for variant in variants].index(X86_MODELS[model]) + 1
    if HOST == "x86_64":
        suite = host_suite()
    else:
        suite = build_suite(triple, project.gcc_for("x86_64"), FROM_NOTHING, link=True)
    runner, expected = project.emulator("x86_64", model), kernels(variants[:count])
    faults = suite.run(runner, expected, "/(checksum|numeric)$", quick=True) + suite.verify(
        runner, expected
    )
    faults += suite.run_unit_tests(runner, "cpu::")
    return Outcome().ran("x86_64", expected, faults)


def without_compiler() -> Outcome:
    # Unoptimised, this lies beside the usual build and shares its dependencies.
    tests = ["test", "--no-run", "--tests", "--package=pagesum", UNOPTIMISED]
    library = Suite.build(tests, {"CC": "/nonexistent/cc"})
    command = ["build", "--profile=test", "--package=pagesum-cli", "--no-default-features"]
    suite = Suite(
        library.tests, Suite.build([*command, UNOPTIMISED], {"CC": "/nonexistent/cc"}).program
    )
    expected = kernels(project.host_variants(), ["rust"])
    faults = suite.run([], expected, quick=True) + suite.verify([], expected)
    if suite.program and "the Rust kernels are in use" not in project.run([suite.program, "info"]):
        faults.append("`pagesum info` does not repeat the build's warning")
    return Outcome().ran(HOST, expected, faults)


def on_oldest_rust() -> Outcome:
    arguments = ["test", "--no-run", "--target-dir", str(TARGET_DIR / "oldest-rust"), *FROM_NOTHING]
    cargo, variables = toolchains.oldest()
    suite = Suite.build([*arguments, UNOPTIMISED], STRICT | LEAN | variables, cargo)
    expected = kernels(project.host_variants())
    return Outcome().ran(
        HOST, expected, suite.run([], expected, quick=True) + suite.verify([], expected)
    )


def under_miri() -> Outcome:
    """A user's program, which asks for the C kernels as the default features do."""
    main = (ROOT / "tests/consumer/under_miri.rs").read_text()
    cargo = ["rustup", "run", "nightly", "cargo", "miri"]
    outcome = Outcome()
    if shutil.which("rustup") and project.attempt([*cargo, "--version"]).returncode == 0:
        manifest = builds.package_on(ROOT, main) / "Cargo.toml"
        project.run([*cargo, "setup"])
        command = [*cargo, "run", f"--manifest-path={manifest}", f"--target-dir={TARGET_DIR}"]
        output = project.run(command, STRICT)
    else:
        outcome.lacks("miri", "the code for Miri ran natively instead, with `--cfg miri`")
        messages = builds.build_on(ROOT, main, environment=STRICT | {"RUSTFLAGS": "--cfg miri"})
        output = project.run([next(m["executable"] for m in messages if m.get("executable"))])
    print(f"  the checksum and NUMERIC ran on {output.strip()}")
    outcome.faults += [f"these kernels ran: {output}"] if output != "rust-portable\n" else []
    return outcome


def type_check(system: str) -> Outcome:
    triple, arguments = TYPE_CHECKS[system]
    cargo, variables = toolchains.for_target(triple)
    command = [str(cargo), "check", "--locked", "--all-targets", *arguments]
    command += ["--features=pagesum/zstd,pagesum/postgres-types,pagesum/serde", "--target", triple]
    # This stands in for zstd's build script, which would want the system's C headers.
    command += [f'--config=target.{triple}.zstd.rustc-link-lib=["zstd"]']
    variables |= STRICT | {"TARGET_CC": "clang"}
    variables |= {"TARGET_AR": "llvm-lib" if system == "Windows" else "llvm-ar"}
    variables |= {"SDKROOT": "/", "MACOSX_DEPLOYMENT_TARGET": "11.0"}
    warnings = [
        message["message"]["rendered"]
        for message in project.cargo_messages(command, variables, "json")
        if message["reason"] == "compiler-message"
    ]
    names = [it.removeprefix("--package=") for it in arguments if it.startswith("--package=")]
    print(f"  {' '.join(names)}, with tests, for {triple}")
    return Outcome(faults=warnings)
