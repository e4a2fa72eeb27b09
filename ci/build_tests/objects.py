"""What a kernel's object must hold, and what it may not."""

from lib import project, trees
from lib.project import HOST

from .support import (
    COLUMNS,
    STRICT,
    X86,
    adding,
    assert_falls_back,
    assert_right_answers,
    assert_warns,
    build,
    probe,
    wrapper,
)


def test_code_that_is_not_vectorized_is_left_out() -> None:
    narrow = wrapper("x86_64", adding("-mprefer-vector-width=256"))
    assert_falls_back(
        narrow, X86, ["portable", "sse42", "avx2"], "c-avx512", "not vectorized to 512 bits"
    )
    strict = build(narrow | STRICT, X86)
    assert not strict.succeeded and "error: built without c-avx512" in strict.output, strict.output

    for architecture, kernels in (("x86_64", "c-sse4.2"), ("aarch64", "c-neon")):
        deaf = wrapper(architecture, adding("-fno-tree-vectorize"))
        assert_falls_back(
            deaf, project.triple(architecture), ["portable"], kernels, "not vectorized to 128 bits"
        )


def test_a_kernel_that_calls_out_is_left_out() -> None:
    tree = trees.copy("build-test-tree")
    trees.spoil(
        tree / "kernels/checksum.c",
        r"^    return \(\(const unaligned_vector \*\)row\)\[index\];",
        "void *memcpy(void *, const void *, size_t); vector value;"
        "memcpy(&value, (const unaligned_vector *)row + index, sizeof value); return value;",
    )
    clang = {"CC": "clang", "AR": "llvm-ar", "SDKROOT": "/", "MACOSX_DEPLOYMENT_TARGET": "11.0"}
    for variables, target in (
        ({}, ""),
        (clang, "aarch64-apple-darwin"),
        (clang, "x86_64-pc-windows-gnu"),
    ):
        objects = build(variables, target, tree)
        assert objects.succeeded and not objects.built(), objects.output
        assert_warns(objects.warnings(), "c-portable", "checksum.c calls memcpy")
    assert not build(STRICT, tree=tree).succeeded


def test_a_kernel_includes_only_the_compilers_own_headers() -> None:
    for architecture in project.ARCHITECTURES:
        for compiler in (project.gcc_for(architecture), "clang"):
            own = project.run([compiler, "-print-file-name=include"]).strip()
            variables = {"CC": compiler, "CFLAGS": f"-nostdinc -isystem {own}"}
            objects = build(variables | STRICT | COLUMNS, project.triple(architecture))
            assert objects.succeeded, objects.output


def test_fast_math_cannot_change_a_column() -> None:
    objects = build({"CFLAGS": "-Ofast -ffast-math -ffp-contract=fast"} | STRICT | COLUMNS)
    assert objects.succeeded, objects.output
    assert_right_answers(probe().link(objects))
    assert_warns(build(wrapper(HOST, adding("-ffast-math")) | COLUMNS).warnings(), "IEEE")


def test_a_function_that_source_and_table_disagree_on_fails_the_build() -> None:
    for source, pattern, replacement, message in (
        ("numeric", r"\bnumeric_carry\b", "numeric_carry2", "lacks numeric_carry,"),
        ("numeric", r"\bnumeric_carry\b", "new_numeric_carry", "lacks numeric_carry,"),
        ("checksum", r"\bchecksum_run\b", "checksum_batch", "lacks checksum_run,"),
        ("checksum", r"\Z", "KERNEL(void, checksum_more)(void) {}", "has checksum_more,"),
    ):
        tree = trees.copy("build-test-tree")
        trees.spoil(tree / f"kernels/{source}.c", pattern, replacement)
        objects = build({}, tree=tree)
        assert not objects.succeeded and message in objects.output, objects.output
    # Nothing that waives the other checks waives this one.
    for waiver in ({"PAGESUM_KERNEL_CFLAGS": "-O1"}, {"CFLAGS": "-fsanitize=address"}):
        assert not build(waiver, tree=tree).succeeded


def test_an_object_without_machine_code_is_left_out() -> None:
    for compiler in (HOST, "clang"):
        assert_falls_back(wrapper(compiler, adding("-flto")), "", [], "no machine code")


def test_the_plain_loops_of_other_architectures_give_right_answers() -> None:
    """As built for 64-bit machines, and for 32-bit ones."""
    for hidden in ("-U__x86_64__", "-U__x86_64__ -U__SIZEOF_INT128__"):
        script = f'if [[ " $* " == *" -DKERNEL_IS_PORTABLE "* ]]; then {adding(hidden)}; fi'
        objects = build(wrapper(HOST, script) | STRICT)
        assert objects.succeeded, objects.output
        assert_right_answers(probe().link(objects))


def test_every_symbol_bears_the_version() -> None:
    objects = build({"CARGO_PKG_VERSION": "2.0.0-rc.1+x"})
    listing = project.run(
        ["llvm-nm", "--defined-only", "--extern-only", "-j", *objects.folder.glob("*.o")]
    )
    symbols = [line for line in listing.split() if not line.endswith(":")]
    assert symbols and all(symbol.startswith("pagesum_2_0_0_rc_1_x_") for symbol in symbols), (
        symbols
    )
