"""Other compilers and targets, weak compilers, and none."""

from lib import object_rules, project
from lib.builds import Probe
from lib.project import HOST, TOOLS

from .support import (
    ARM,
    NO_COMPILER,
    STRICT,
    X86,
    assert_falls_back,
    assert_right_answers,
    assert_warns,
    build,
    dropping,
    probe,
    rejecting,
    wrapper,
)

# With a sysroot that is not there, clang finds no header but its own.
WITHOUT_SDK = {
    "CC": "clang",
    "CFLAGS": "--sysroot=/nonexistent",
    "AR": "llvm-ar",
    "SDKROOT": "/",
    "MACOSX_DEPLOYMENT_TARGET": "11.0",
}


def test_clang_builds_for_any_target_without_its_sdk() -> None:
    for target in (
        "aarch64-apple-darwin",
        "x86_64-apple-darwin",
        "x86_64-pc-windows-gnu",
        "x86_64-unknown-freebsd",
        "x86_64-linux-android",
        "aarch64-unknown-linux-musl",
        "powerpc64le-unknown-linux-gnu",
        "s390x-unknown-linux-gnu",
        "riscv64gc-unknown-linux-gnu",
        "i686-unknown-linux-gnu",
        "i686-pc-windows-gnu",
        "armv7-unknown-linux-gnueabihf",
        "wasm32-unknown-unknown",
    ):
        objects = build(WITHOUT_SDK | STRICT, target)
        variants = project.variants_of(target.split("-")[0])
        assert objects.succeeded, (target, objects.output)
        assert objects.built() == [variant.name for variant in variants], target
        flags = objects.flags_in_force(variants[0])
        # We do not read WebAssembly, and must not claim to have.
        assert ("not checked" in flags) == target.startswith("wasm32"), (target, flags)


def test_the_checks_read_mach_o_and_coff() -> None:
    scalar = {"PAGESUM_KERNEL_CFLAGS": "-O2 -ftree-vectorize -fno-vectorize -fno-slp-vectorize"}
    for target, last in (
        ("aarch64-apple-darwin", "c-neon"),
        ("x86_64-apple-darwin", "c-avx512"),
        ("x86_64-pc-windows-gnu", "c-avx512"),
    ):
        warnings = build(WITHOUT_SDK | scalar, target).warnings()
        assert_warns(warnings, last, "not vectorized")
        assert_warns(warnings, last, "without -ftree-vectorize")


def test_zig_builds_every_kernel_within_its_instruction_set() -> None:
    zig = project.need(str(TOOLS / "zig/ziglang/zig"), "tools")
    cache = {"ZIG_GLOBAL_CACHE_DIR": str(project.TARGET_DIR / "zig-cache")}
    cache["ZIG_LOCAL_CACHE_DIR"] = cache["ZIG_GLOBAL_CACHE_DIR"]
    for architecture, target in (("aarch64", ARM), ("x86_64", X86)):
        # As cargo-zigbuild calls it, and bare.
        named = wrapper(f"{zig} cc -target {architecture}-linux-gnu", dropping("--target=*"))
        for compiler in (named, {"CC": f"{zig} cc"}):
            objects = build(compiler | cache | STRICT, target)
            assert objects.succeeded, objects.output
            findings = list(object_rules.judge(objects, objects, architecture))
            assert not findings, findings
        if architecture == HOST == "x86_64":
            program = probe().link(objects)
            assert_right_answers(program)
            oldest = {"qemu64": "c-portable", "Nehalem": "c-sse4.2", "Haswell": "c-avx2"}
            for model, kernel in oldest.items():
                project.run([*project.emulator(HOST, model), program.path, "check", kernel])
    # Left to choose the processor, zig would use NEON, which this target need not have.
    assert not build({"CC": f"{zig} cc"} | cache, "armv7-unknown-linux-gnueabihf").built()


def test_a_missing_instruction_set_loses_only_its_kernel() -> None:
    old = wrapper("x86_64", rejecting("-mavx512f"))
    assert_falls_back(old, X86, ["portable", "sse42", "avx2"], "c-avx512", "no option -mavx512f")


def test_a_missing_required_flag_leaves_the_rust_family() -> None:
    assert_falls_back(
        wrapper(HOST, rejecting("-funroll-loops")), "", [], "c-portable", "no option -funroll-loops"
    )


def test_a_broken_archiver_leaves_the_rust_family() -> None:
    assert_falls_back({"AR": "false"}, "", [], "archiver failed")


def test_without_a_compiler_the_api_gives_the_cause() -> None:
    built = Probe("build-test-cargo", NO_COMPILER | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"})
    info = built.program.info()
    assert info["chosen"] == [project.host_variants()[-1].kernel("rust")], info
    assert info["warning"] == built.objects.warnings()
    assert_warns(info["warning"], "no C compiler", "/nonexistent/cc")
    assert_warns(info["warning"], "Rust kernels", "opt-level=0 in the profile")
    assert_warns(info["refused"], "c-portable was not built", "no C compiler")
    assert_right_answers(built.program)


def test_without_the_feature_no_compiler_is_sought() -> None:
    built = Probe("build-test-cargo", NO_COMPILER | STRICT, c_kernels=False)
    assert not built.program.info()["warning"]
    assert_right_answers(built.program)


def test_strict_mode_fails_without_a_compiler() -> None:
    objects = build(NO_COMPILER | STRICT)
    assert not objects.succeeded and "no C compiler" in objects.output, objects.output
    assert build(NO_COMPILER | {"PAGESUM_STRICT": "0"}).succeeded
