"""Other compilers and targets, and no compiler at all."""

import pytest

from lib import object_rules, project
from lib.builds import Probe
from lib.project import HOST, TOOLS

from .support import (
    NO_COMPILER,
    NUMERIC,
    STRICT,
    WITHOUT_SDK,
    assert_right_answers,
    assert_warns,
    dropping,
)

pytestmark = pytest.mark.full

ZIG_CACHE = dict.fromkeys(
    ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(project.TARGET_DIR / "zig-cache")
)


@pytest.fixture
def zig():
    return project.need(str(TOOLS / "zig/ziglang/zig"), "full") + " cc"


@pytest.mark.parametrize(
    "target",
    [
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
    ],
)
def test_clang_builds_for_any_target_without_its_sdk(build, target):
    objects = build(WITHOUT_SDK | STRICT | NUMERIC, target)
    variants = project.variants_of(target.split("-")[0])
    assert objects.succeeded, objects.output
    assert objects.built() == [variant.name for variant in variants]
    # We do not read WebAssembly, and must not claim to have.
    assert ("not checked" in objects.flags_in_force(variants[0])) == target.startswith("wasm32")


@pytest.mark.parametrize(
    ("target", "widest"),
    [
        ("aarch64-apple-darwin", "c-neon"),
        ("x86_64-apple-darwin", "c-avx512"),
        ("x86_64-pc-windows-gnu", "c-avx512"),
    ],
)
def test_the_checks_read_mach_o_and_coff(build, target, widest):
    scalar = {"PAGESUM_KERNEL_CFLAGS": "-O2 -ftree-vectorize -fno-vectorize -fno-slp-vectorize"}
    warnings = build(WITHOUT_SDK | NUMERIC | scalar, target).warnings()
    assert_warns(warnings, widest, "not vectorized")
    assert_warns(warnings, widest, "without -ftree-vectorize")


@pytest.mark.parametrize("architecture", project.ARCHITECTURES)
@pytest.mark.parametrize("as_zigbuild_calls_it", [True, False])
def test_zig_builds_every_kernel_within_its_instruction_set(
    build, probe, wrapper, zig, architecture, as_zigbuild_calls_it
):
    compiler = {"CC": zig}
    if as_zigbuild_calls_it:
        compiler = wrapper(f"{zig} -target {architecture}-linux-gnu", dropping("--target=*"))
    objects = build(compiler | ZIG_CACHE | STRICT | NUMERIC, project.triple(architecture))
    assert objects.succeeded, objects.output
    assert not list(object_rules.judge(objects, objects, architecture))
    if architecture == HOST == "x86_64" and not as_zigbuild_calls_it:
        program = probe.link(objects)
        assert_right_answers(program)
        oldest = {"qemu64": "c-portable", "Nehalem": "c-sse4.2", "Haswell": "c-avx2"}
        for model, kernel in oldest.items():
            project.run([*project.emulator(HOST, model), program.path, "check", kernel])


def test_zig_is_not_left_to_choose_the_processor(build, zig):
    """It would use NEON, which this target need not have."""
    assert not build({"CC": zig} | ZIG_CACHE, "armv7-unknown-linux-gnueabihf").built()


def test_without_a_compiler_the_answers_are_right():
    built = Probe("build-test-no-compiler", NO_COMPILER | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"})
    assert built.program.info()["warning"] == built.objects.warnings() != []
    assert_right_answers(built.program)


def test_without_the_feature_no_compiler_is_sought(without_c):
    (warning,) = without_c.program.info()["warning"]
    assert "opt-level=0 in the profile" in warning
    assert_right_answers(without_c.program)
