"""What a kernel's object must hold, and what it may not."""

import pytest

from lib import project, trees
from lib.project import HOST

from .support import (
    COMPILERS,
    EVERYTHING,
    NUMERIC,
    STRICT,
    WITHOUT_SDK,
    adding,
    assert_falls_back,
    assert_right_answers,
    assert_warns,
    full,
    only_with,
)


@pytest.mark.parametrize(
    ("variables", "target"),
    [
        ({}, ""),
        full(WITHOUT_SDK, "aarch64-apple-darwin"),
        full(WITHOUT_SDK, "x86_64-pc-windows-gnu"),
    ],
)
def test_a_kernel_that_calls_out_is_left_out(build, tree, variables, target):
    trees.spoil(
        tree / "kernels/checksum.c",
        r"^    return \(\(const unaligned_vector \*\)row\)\[index\];",
        "void *memcpy(void *, const void *, size_t); vector value;"
        "memcpy(&value, (const unaligned_vector *)row + index, sizeof value); return value;",
    )
    assert_falls_back(build(variables, target, tree), [], "c-portable", "checksum.c calls memcpy")
    strict = build(variables | STRICT, target, tree)
    assert not strict.succeeded and "error: built without c-portable" in strict.output


@pytest.mark.parametrize("architecture", project.ARCHITECTURES)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_kernel_includes_only_the_compilers_own_headers(build, compiler, architecture):
    compiler = project.gcc_for(architecture) if compiler == "gcc" else compiler
    own = project.run([compiler, "-print-file-name=include"]).strip()
    variables = {"CC": compiler, "CFLAGS": f"-nostdinc -isystem {own}"}
    objects = build(variables | STRICT | EVERYTHING, project.triple(architecture))
    assert objects.succeeded, objects.output


def test_fast_math_cannot_change_a_column(build, probe):
    objects = build({"CFLAGS": "-Ofast -ffast-math -ffp-contract=fast"} | STRICT | EVERYTHING)
    assert objects.succeeded, objects.output
    assert_right_answers(probe.link(objects))


def test_fast_math_from_a_wrapper_is_refused(build, wrapper):
    warnings = build(wrapper(HOST, adding("-ffast-math")) | EVERYTHING).warnings()
    assert_warns(warnings, "decimal columns", "IEEE")


@pytest.mark.parametrize(
    ("source", "pattern", "replacement", "message"),
    [
        ("numeric", r"\bnumeric_carry\b", "numeric_carry2", "lacks numeric_carry,"),
        ("numeric", r"\bnumeric_carry\b", "new_numeric_carry", "lacks numeric_carry,"),
        ("checksum", r"\bchecksum_run\b", "checksum_batch", "lacks checksum_run,"),
        ("checksum", r"\Z", "KERNEL(void, checksum_more)(void) {}", "has checksum_more,"),
    ],
)
def test_a_function_that_source_and_table_disagree_on_fails_the_build(
    build, portable_tree, source, pattern, replacement, message
):
    trees.spoil(portable_tree / f"kernels/{source}.c", pattern, replacement)
    objects = build(NUMERIC, tree=portable_tree)
    assert not objects.succeeded and message in objects.output, objects.output


@pytest.mark.parametrize(
    "waiver", [{"PAGESUM_KERNEL_CFLAGS": "-O1"}, {"CFLAGS": "-fsanitize=address"}]
)
def test_nothing_waives_the_check_on_function_names(build, portable_tree, waiver):
    trees.spoil(portable_tree / "kernels/checksum.c", r"\Z", "KERNEL(void, checksum_more)(void) {}")
    objects = build(waiver, tree=portable_tree)
    assert not objects.succeeded and "has checksum_more," in objects.output, objects.output


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_object_without_machine_code_is_left_out(build, wrapper, compiler):
    assert_falls_back(build(wrapper(compiler, adding("-flto"))), [], "no machine code")


@pytest.mark.parametrize("hidden", ["-U__x86_64__", "-U__x86_64__ -U__SIZEOF_INT128__"])
def test_the_plain_loops_of_other_architectures_give_right_answers(
    build, probe, wrapper, portable_tree, hidden
):
    """As built for 64-bit machines, and for 32-bit ones."""
    compiler = wrapper(HOST, only_with("-DKERNEL_IS_PORTABLE", adding(hidden)))
    objects = build(compiler | STRICT | NUMERIC, tree=portable_tree)
    assert objects.succeeded, objects.output
    for name, contents in probe.objects.contents().items():
        if not name.endswith("_portable.o") and not name.startswith(objects.left_out):
            (objects.folder / name).write_bytes(contents)
    assert probe.link(objects).check(["c-portable"])


def test_every_symbol_bears_the_version(build):
    objects = build({"CARGO_PKG_VERSION": "2.0.0-rc.1+x"} | NUMERIC)
    command = ["llvm-nm", "--defined-only", "--extern-only", "-j", *objects.folder.glob("*.o")]
    symbols = [line for line in project.run(command).split() if not line.endswith(":")]
    assert symbols and all(symbol.startswith("pagesum_2_0_0_rc_1_x_") for symbol in symbols)
