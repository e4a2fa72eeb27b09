"""The advice must work. The judge is the compiler: each loop is built again with the advice."""

import pytest

from lib import project

from .support import X86_GCC, audit, stripped

# PostgreSQL's configure always adds these.
ALWAYS = "-fno-strict-aliasing -fwrapv"
SHAPES = {13: "-DBACKWARD", 14: "", 18: "-DWIDE"}


def assert_advice_works(compiler, flags, build):
    """`build` takes flags, and gives the audit of the loop."""
    found = build(flags)
    assert not found["caveat"]
    assert found["flags"] or found["vector_bits"]
    if found["flags"]:
        flags = " ".join([flags, *found["flags"]])
        mended = build(flags)
        assert mended["vector_bits"] and not mended["flags"], flags
    if wider := found["flags_for_this_processor"]:
        assert compiler.architecture == project.HOST
        widened = build(" ".join([flags, *wider]))
        assert widened["vector_bits"] and not widened["flags_for_this_processor"], wider


def product_in_server(compiler, version, flags, tmp_path):
    """With the strings that a server has for `version()` and for `pg_config`."""
    name = project.run([*compiler.command(), "--version"]).splitlines()[0]
    (record := tmp_path / "record.c").write_text(
        f'const char *version = "PostgreSQL {version}.1 on linux, compiled by {name}, 64-bit";\n'
        f'const char *cflags = "-Wall {ALWAYS} {flags}";\n'
    )
    library = compiler.make(
        f"-shared -fPIC {ALWAYS} {SHAPES[version]} {flags}", "product.c", record
    )
    (found,) = audit(library)["loops"]
    return found


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-Os", "-O2", "-O3", "-O2 -fno-tree-vectorize"])
def test_the_advice_mends_the_checksum(compiler, flags):
    assert_advice_works(
        compiler, flags, lambda flags: audit(compiler.object(flags, "checksum.c"))["loops"][0]
    )


@pytest.mark.parametrize("flags", ["-Os -ftree-vectorize", "-O2", "-O3 -fno-tree-vectorize"])
@pytest.mark.parametrize("version", SHAPES)
def test_the_advice_mends_the_product_or_there_is_none(compiler, version, flags, tmp_path):
    def build(flags):
        return product_in_server(compiler, version, flags, tmp_path)

    if (compiler.name, version) != ("gcc", 13):
        assert_advice_works(compiler, flags, build)
        return
    found = build(flags)
    assert not found["flags"] and not found["flags_for_this_processor"]
    assert found["estimated_gain"] is None and "PostgreSQL 14" in found["caveat"]
    wider = "-mavx2" if compiler.architecture == "x86_64" else ""
    assert build(f"{flags} -O3 -ftree-vectorize {wider}")["vector_bits"] == 0


def test_a_flag_that_the_advice_would_not_undo_is_named(tmp_path):
    flags = "-O2 -fno-tree-loop-vectorize"
    found = product_in_server(X86_GCC, 14, flags, tmp_path)
    assert not found["flags"] and "-fno-tree-loop-vectorize" in found["caveat"]
    assert not product_in_server(X86_GCC, 14, f"{flags} -ftree-vectorize", tmp_path)["vector_bits"]


def test_a_product_of_unknown_version_is_promised_nothing():
    made = X86_GCC.make(f"-shared -fPIC {ALWAYS} -DBACKWARD -O2 -ftree-vectorize", "product.c")
    for found in audit(made, stripped(made, "--remove-section=.comment"))["loops"]:
        assert found["estimated_gain"] is None and "PostgreSQL 14" in found["caveat"]


def test_any_other_loop_is_promised_nothing():
    """No flag vectorizes `hash`, since each step needs the result of the one before."""
    (found,) = audit(X86_GCC.object("-O3", "neighbours.c"), "--symbol=hash")["loops"]
    assert found["estimated_gain"] is None and "how the loop is written" in found["caveat"]
