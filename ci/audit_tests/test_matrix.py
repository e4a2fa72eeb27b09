"""Both loops under each compiler, architecture and set of flags.

The judges share nothing with the audit: llvm-objdump for the checksum, and for the product the
compiler's own report of what it vectorized.
"""

import re

import pytest

from lib import disassembly, project

from .support import AVX512, COMPILERS, HERE, STOCK, audit, stripped, widths

LEVELS = ("-O0", "-O1", "-Os", "-O2", "-O2 -ftree-vectorize", "-O2 -funroll-loops", STOCK, "-O3")
WIDER = {
    "x86_64": {"-msse4.2": 128, "-mavx2": 256, AVX512: 512},
    "aarch64": {"-mcpu=neoverse-n1": 128},
}
SVE = "-march=armv8.2-a+sve"
SHIFT = re.compile(r"psrld\s+\$17,|ushr\s+v.*#17|lsr\s+z.*#17")
PRODUCT_LINE = (HERE / "product.c").read_text().split("THE LOOP")[0].count("\n") + 1


def builds():
    """With the checksum's width, where the flags leave no doubt of it."""
    for compiler in COMPILERS:
        wider = WIDER[compiler.architecture]
        widths = {flags: {"-O0": 0, STOCK: 128}.get(flags) for flags in LEVELS}
        widths |= {f"{STOCK} {flags}": bits for flags, bits in wider.items()}
        widths[f"-O2 {compiler.no_vectors()}"] = 0
        widths[f"-O3 {compiler.no_vectors()} {list(wider)[-1]}"] = 0
        if compiler.architecture == "aarch64":
            widths[f"-O3 {SVE}"] = 128
        marks = [pytest.mark.full] if compiler.name == "clang" else []
        for flags, bits in widths.items():
            yield pytest.param((compiler, flags, bits), marks=marks, id=f"{compiler} {flags}")


def widest_shift(path):
    # For x86-64 it ignores the feature, with a warning.
    listing = project.run([project.need("llvm-objdump", "tools"), "-d", "--mattr=+sve", path])
    shifts = (text for text in listing.splitlines() if SHIFT.search(text))
    return max((8 * disassembly.register_bytes(text) or 128 for text in shifts), default=0)


@pytest.mark.parametrize("build", list(builds()))
def test_the_checksum_in_every_build(build):
    compiler, flags, certain = build
    unlinked = compiler.object(flags, "checksum.c")
    bits = widest_shift(unlinked)
    assert certain in (None, bits), f"the compiler gave {bits} bits"
    linked = compiler.make("-O2", "main.c", unlinked)
    report = audit(unlinked, linked, stripped(linked))
    assert widths(report) == [("page_checksum", bits)] * 3
    assert report["exit_code"] == (bits == 0)
    assert len({(found["unroll"], found["instruction_set"]) for found in report["loops"]}) == 1
    # A turn covers a whole row just where the flags say so, or the compiler does it anyway.
    if bits and flags.startswith(STOCK):
        assert report["loops"][0]["unroll"] * bits >= 1024 and not report["loops"][0]["flags"]


def assert_product_is_as_the_compiler_says(compiler, flags):
    remarks = "-fopt-info-vec-optimized" if compiler.name == "gcc" else "-Rpass=loop-vectorize"
    library, said = compiler.build(f"-shared -fPIC {flags} {remarks}", "product.c")
    said = "".join(re.findall(rf"product.c:{PRODUCT_LINE}:.*", said))
    (name, bits), again = widths(audit(library, stripped(library)))
    assert (name, bits) == again and name == "numeric_multiply"
    if vector_bytes := re.findall(r"using (\d+) byte vectors", said):
        assert bits == 8 * max(map(int, vector_bytes)), said
    else:
        vectorized = re.search(r"variable length|vectorization width: (vscale|[2-9]|1\d)", said)
        assert (bits > 0) == bool(vectorized), said


@pytest.mark.parametrize("kind", ["", "-DWIDE"])
@pytest.mark.parametrize("build", list(builds()))
def test_the_product_in_every_build(build, kind):
    compiler, flags, _ = build
    assert_product_is_as_the_compiler_says(compiler, f"{flags} {kind}")


@pytest.mark.parametrize("kind", ["", "-DWIDE"])
def test_a_scalar_product_beside_vectorized_loops(compiler, kind):
    assert_product_is_as_the_compiler_says(compiler, f"-O3 {kind} -DSCALAR")
