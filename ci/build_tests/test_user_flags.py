"""What the user's own flags and profile may change, and what they may not."""

import pytest

from lib import project
from lib.builds import Probe
from lib.project import HOST

from .support import (
    COMPILERS,
    NO_COMPILER,
    NUMERIC,
    PORTABLE,
    STRICT,
    X86,
    assert_right_answers,
    assert_warns,
    machine_code,
)

HIGHER_INSTRUCTIONS = {
    "x86_64": "-march=native -mavx2 -mbmi2 -mno-sse4.1",
    "aarch64": "-mcpu=native -march=armv8-a+nosimd",
}
SLOWING = {
    "gcc": "-fno-tree-loop-vectorize --param max-unroll-times=1 --param=max-unrolled-insns=1",
    "clang": "-fno-vectorize -fno-slp-vectorize -mllvm -unroll-max-count=1 -Xclang -O1",
}
HARDENING = (
    "-g -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-all -fstack-clash-protection -fno-plt -flto=auto "
    "-ftrivial-auto-var-init=pattern -fno-omit-frame-pointer -fexceptions -fwrapv "
    "-fno-strict-aliasing -Wformat -Werror=format-security --sysroot=/ "
)
BRANCH_PROTECTION = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}
HOOKS = ["--coverage", "-fprofile-generate", "-pg", "-finstrument-functions", "-ftrapv"]
HOOKS += ["-fsanitize=undefined", "-fsanitize=thread"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_hostile_flags_change_no_instruction(build, compiler):
    plain = machine_code(build({"CC": compiler} | STRICT | NUMERIC))
    hostile = {
        "CC": f"{compiler} {HIGHER_INSTRUCTIONS[HOST]}",
        "CFLAGS": f"-O0 -fno-tree-vectorize -fno-unroll-loops -fno-inline {SLOWING[compiler]} "
        f"{HIGHER_INSTRUCTIONS[HOST]} "
        "-fno-builtin -fno-builtin-memcpy -ffreestanding -flto -std=c89 -Wall -Wpedantic -Werror",
        "OPT_LEVEL": "z",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(
            ["-Cno-vectorize-loops", "-Ctarget-cpu=native", "-Clinker-plugin-lto"]
        ),
    }
    assert machine_code(build(hostile | STRICT | NUMERIC)) == plain


@pytest.mark.full
def test_hostile_flags_through_cargo_link_and_give_right_answers(probe):
    variables = {
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
        "CFLAGS": "-O0 -fno-tree-vectorize -march=native -flto",
        "RUSTFLAGS": "-C no-vectorize-loops -C no-vectorize-slp",
    }
    hostile = Probe("build-test-hostile", variables | STRICT)
    assert machine_code(hostile.objects) == machine_code(probe.objects)
    assert hostile.program.info()["runs"] == probe.program.info()["runs"]
    assert not hostile.program.info()["warning"]
    assert_right_answers(hostile.program)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_hardening_and_debug_information_pass_through(build, probe, compiler):
    variables = {"CC": compiler, "CFLAGS": HARDENING + BRANCH_PROTECTION[HOST]}
    objects = build(variables | STRICT | NUMERIC)
    assert objects.succeeded, objects.output
    for variant in project.variants_of(HOST):
        contents = objects.path("checksum", variant).read_bytes()
        for mark in (b"__stack_chk_fail", b".debug_info", b".note.gnu.property"):
            assert contents.count(mark), (variant.name, mark)
        assert "--sysroot=/" in objects.flags(variant)
    assert_right_answers(probe.link(objects))


@pytest.mark.full
@pytest.mark.parametrize("compiler", COMPILERS)
def test_sanitizers_pass_through_without_a_false_alarm(build, compiler):
    variables = {"CC": compiler, "CFLAGS": "-fsanitize=address -fsanitize=shift"}
    objects = build(variables | STRICT | NUMERIC)
    assert objects.succeeded, objects.output
    for variant in project.variants_of(HOST):
        assert objects.path("checksum", variant).read_bytes().count(b"__asan_report"), variant


@pytest.mark.full
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        *((compiler, flags) for compiler in (HOST, "clang") for flags in HOOKS),
        (HOST, "-fharden-compares"),
        ("x86_64", "-mindirect-branch=thunk-extern -mfunction-return=thunk-extern -pg -mfentry"),
        # Its counters are then atomic.
        ("aarch64", "--coverage -pthread"),
        ("clang", "-fsanitize=memory"),
        ("clang", "-fsanitize=fuzzer-no-link"),
        ("clang", "-fsanitize=safe-stack"),
    ],
)
def test_no_other_hook_is_taken_for_a_call(build, compiler, flags):
    target = ""
    if compiler in project.ARCHITECTURES:
        compiler, target = project.gcc_for(compiler), project.triple(compiler)
    objects = build({"CC": compiler, "CFLAGS": flags} | STRICT, target)
    assert objects.succeeded, objects.output[-1000:]


@pytest.mark.parametrize(
    ("level", "flags", "cause"),
    [
        ("3", [], None),
        ("0", ["-O"], None),
        ("2", ["-C", "target-cpu=native"], None),
        ("s", [], "opt-level=s in the profile"),
        ("3", ["-Copt-level=3", "--codegen", "opt_level=1"], "opt-level=1 in RUSTFLAGS"),
        ("3", ["-C", "no-vectorize-loops"], "no-vectorize-loops"),
        ("3", ["--codegen=llvm-args=--vectorize-slp=false"], "vectorize-slp=false"),
    ],
)
def test_the_rust_family_warns_only_when_it_is_held_back(build, level, flags, cause):
    variables = {"OPT_LEVEL": level, "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags)}
    warnings = [it for it in build(NO_COMPILER | variables).warnings() if "Rust kernels" in it]
    assert [cause in warning for warning in warnings] == ([True] if cause else [])


def test_the_override_replaces_the_required_flags(build):
    variables = {"PAGESUM_KERNEL_CFLAGS": "-O1", "CC": project.gcc_for("x86_64")}
    objects = build(variables | NUMERIC, X86)
    assert objects.built() == ["portable", "sse42", "avx2", "avx512"], objects.output
    flags = objects.flags(PORTABLE)
    assert "-O1" in flags and not set(flags) & set(project.REQUIRED_FLAGS)
    assert_warns(objects.warnings(), "c-avx512 is slow under PAGESUM_KERNEL_CFLAGS", "512 bits")
    assert objects.flags_in_force(PORTABLE) == "(not checked: -O1)"
