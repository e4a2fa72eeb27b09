"""Both loops under each compiler, architecture and set of flags.

The judges share nothing with the audit: llvm-objdump for the checksum, and for the product the
compiler's own report of what it vectorized.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from lib import disassembly, project

from .support import AVX512, COMPILERS, HERE, STOCK, Compiler, audit, check_each, stripped, widths

LEVELS = ("-O0", "-O1", "-Os", "-O2", "-O2 -ftree-vectorize", "-O2 -funroll-loops", STOCK, "-O3")
WIDER = {"x86_64": {"-msse4.2": 128, "-mavx2": 256, AVX512: 512}, "aarch64": {"-mcpu=neoverse-n1": 128}}
SVE = "-march=armv8.2-a+sve"
_SHIFT = re.compile(r"psrld\s+\$17,|ushr\s+v.*#17|lsr\s+z.*#17")


def builds() -> Iterator[tuple[Compiler, str, int | None]]:
    """With the width, where the flags leave no doubt of it."""
    for compiler in COMPILERS:
        wider = WIDER[compiler.architecture]
        yield from ((compiler, flags, {"-O0": 0, STOCK: 128}.get(flags)) for flags in LEVELS)
        yield from ((compiler, f"{STOCK} {flags}", bits) for flags, bits in wider.items())
        yield compiler, f"-O2 {compiler.no_vectors()}", 0
        yield compiler, f"-O3 {compiler.no_vectors()} {list(wider)[-1]}", 0
        if compiler.architecture == "aarch64":
            yield compiler, f"-O3 {SVE}", 128


def widest_shift(path: Path) -> int:
    # For x86-64 it ignores the feature, with a warning.
    listing = project.run([project.need("llvm-objdump", "tools"), "-d", "--mattr=+sve", path])
    shifts = (text for text in listing.splitlines() if _SHIFT.search(text))
    return max((8 * disassembly.register_bytes(text) or 128 for text in shifts), default=0)


def test_the_checksum_in_every_build() -> None:
    def check(case: tuple[Compiler, str, int | None]) -> None:
        compiler, flags, certain = case
        unlinked = compiler.object(flags, "checksum.c")
        bits = widest_shift(unlinked)
        assert certain in (None, bits), f"the compiler gave {bits} bits"
        linked = compiler.make("-O2", "main.c", unlinked)
        report = audit(unlinked, linked, stripped(linked))
        assert widths(report) == [("page_checksum", bits)] * 3, f"{widths(report)}, not {bits}"
        assert report["exit_code"] == (bits == 0)
        assert len({(found["unroll"], found["instruction_set"]) for found in report["loops"]}) == 1
        # A turn covers a whole row just where the flags say so, or the compiler does it anyway.
        if bits and flags.startswith(STOCK):
            assert report["loops"][0]["unroll"] * bits >= 1024 and not report["loops"][0]["flags"]

    check_each(builds(), check)


def test_the_product_in_every_build() -> None:
    lines = (HERE / "product.c").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "THE LOOP" in text)

    def check(case: tuple[Compiler, str, str]) -> None:
        compiler, flags, kind = case
        remarks = "-fopt-info-vec-optimized" if compiler.name == "gcc" else "-Rpass=loop-vectorize"
        library, said = compiler.build(f"-shared -fPIC {flags} {kind} {remarks}", "product.c")
        said = "".join(re.findall(rf"product.c:{line}:.*", said))
        report = audit(library, stripped(library))
        assert len(report["loops"]) == 2, report
        (name, bits), again = widths(report)
        assert (name, bits) == again and name == "numeric_multiply"
        if vector_bytes := re.findall(r"using (\d+) byte vectors", said):
            assert bits == 8 * max(map(int, vector_bytes)), f"{bits} bits, but {said}"
        else:
            vectorized = re.search(r"variable length|vectorization width: (vscale|[2-9]|1\d)", said)
            assert (bits > 0) == bool(vectorized), f"{bits} bits, but {said}"

    kinds = ("", "-DWIDE")
    cases = [(compiler, flags, kind) for compiler, flags, _ in builds() for kind in kinds]
    # The loops beside it stay vectorized.
    cases += [(compiler, "-O3", f"{kind} -DSCALAR") for compiler in COMPILERS for kind in kinds]
    check_each(cases, check)
