"""What the user's own flags and profile may change, and what they may not."""

from lib import project
from lib.builds import Probe
from lib.project import HOST

from .support import (
    ARM,
    NO_COMPILER,
    STRICT,
    X86,
    assert_right_answers,
    assert_warns,
    build,
    machine_code,
    probe,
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


def test_hostile_flags_change_no_instruction() -> None:
    for compiler, slowing in SLOWING.items():
        plain = machine_code(build({"CC": compiler} | STRICT))
        hostile = {
            "CC": f"{compiler} {HIGHER_INSTRUCTIONS[HOST]}",
            "CFLAGS": f"-O0 -fno-tree-vectorize -fno-unroll-loops -fno-inline {slowing} "
            f"{HIGHER_INSTRUCTIONS[HOST]} "
            "-fno-builtin -fno-builtin-memcpy -ffreestanding -flto -std=c89 -Wall -Wpedantic -Werror",
            "OPT_LEVEL": "z",
            "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(
                ["-Cno-vectorize-loops", "-Ctarget-cpu=native", "-Clinker-plugin-lto"]
            ),
        }
        assert machine_code(build(hostile | STRICT)) == plain, compiler


def test_hostile_flags_through_cargo_link_and_give_right_answers() -> None:
    variables = {
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
        "CFLAGS": "-O0 -fno-tree-vectorize -march=native -flto",
        "RUSTFLAGS": "-C no-vectorize-loops -C no-vectorize-slp",
    }
    hostile = Probe("build-test-cargo", variables | STRICT)
    assert machine_code(hostile.objects) == machine_code(probe().objects)
    assert hostile.program.info()["runs"] == probe().program.info()["runs"]
    assert not hostile.program.info()["warning"]
    assert_right_answers(hostile.program)


def test_hardening_and_debug_information_pass_through() -> None:
    for compiler in SLOWING:
        objects = build({"CC": compiler, "CFLAGS": HARDENING + BRANCH_PROTECTION[HOST]} | STRICT)
        assert objects.succeeded, objects.output
        for variant in project.variants_of(HOST):
            contents = objects.path("checksum", variant).read_bytes()
            for mark in (b"__stack_chk_fail", b".debug_info", b".note.gnu.property"):
                assert mark in contents, (compiler, variant.name, mark)
            assert "--sysroot=/" in objects.flags(variant)
        assert_right_answers(probe().link(objects))


def test_sanitizers_pass_through_without_a_false_alarm() -> None:
    for compiler in SLOWING:
        objects = build({"CC": compiler, "CFLAGS": "-fsanitize=address -fsanitize=shift"} | STRICT)
        assert objects.succeeded, objects.output
        for variant in project.variants_of(HOST):
            assert b"__asan_report" in objects.path("checksum", variant).read_bytes(), (
                compiler,
                variant.name,
            )


def test_no_other_hook_is_taken_for_a_call() -> None:
    both = ["--coverage", "-fprofile-generate", "-pg", "-finstrument-functions", "-ftrapv"]
    both += ["-fsanitize=undefined", "-fsanitize=thread"]
    only = {
        "gcc": ["-fharden-compares"],
        "clang": ["-fsanitize=memory", "-fsanitize=fuzzer-no-link", "-fsanitize=safe-stack"],
    }
    if HOST == "x86_64":
        only["gcc"] += [
            "-mindirect-branch=thunk-extern -mfunction-return=thunk-extern -pg -mfentry"
        ]
    for compiler, more in only.items():
        for flags in both + more:
            objects = build({"CC": compiler, "CFLAGS": flags, "CARGO_FEATURE_NUMERIC": ""} | STRICT)
            assert objects.succeeded, (compiler, flags, objects.output[-1000:])
    atomic_counters = {"CC": project.gcc_for("aarch64"), "CFLAGS": "--coverage -pthread"}
    objects = build(atomic_counters | STRICT, ARM)
    assert objects.succeeded, objects.output[-1000:]


def test_the_rust_family_warns_only_when_it_is_held_back() -> None:
    for level, flags, cause in (
        ("3", [], None),
        ("0", ["-O"], None),
        ("2", ["-C", "target-cpu=native"], None),
        ("s", [], "opt-level=s in the profile"),
        ("3", ["-Copt-level=3", "--codegen", "opt_level=1"], "opt-level=1 in RUSTFLAGS"),
        ("3", ["-C", "no-vectorize-loops"], "no-vectorize-loops"),
        ("3", ["--codegen=llvm-args=--vectorize-slp=false"], "vectorize-slp=false"),
    ):
        objects = build(
            NO_COMPILER | {"OPT_LEVEL": level, "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags)}
        )
        warnings = [warning for warning in objects.warnings() if "Rust kernels" in warning]
        assert len(warnings) == bool(cause) and all(
            str(cause) in warning for warning in warnings
        ), (flags, warnings)


def test_the_override_replaces_the_required_flags() -> None:
    objects = build({"PAGESUM_KERNEL_CFLAGS": "-O1", "CC": project.gcc_for("x86_64")}, X86)
    assert objects.built() == ["portable", "sse42", "avx2", "avx512"], objects.output
    flags = objects.flags(project.VARIANTS[0])
    assert "-O1" in flags and not set(flags) & set(project.REQUIRED_FLAGS), flags
    assert_warns(objects.warnings(), "c-avx512 is slow under PAGESUM_KERNEL_CFLAGS", "512 bits")
    assert objects.flags_in_force(project.VARIANTS[0]) == "(not checked: -O1)"
