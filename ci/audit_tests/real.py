"""Programs that others built, and our own kernels."""

import re
from pathlib import Path

from lib import disassembly, project
from lib.builds import Probe

from .support import audit, check_each, stripped, widths

VERSIONS = (13, 14, 15, 16, 17, 18)


def bits_in(path: Path, function: str, pattern: str) -> int:
    """The widest vector instruction of this kind in a function, by llvm-objdump."""
    command = ["llvm-objdump", "--disassemble", "--no-show-raw-insn", f"--disassemble-symbols={function}"]
    lines = project.run([*command, path]).splitlines()
    assert len(lines) > 20, f"{path} lacks {function}"
    found = (line for line in lines if re.search(pattern, line))
    return max((8 * disassembly.register_bytes(line) or 128 for line in found), default=0)


def test_servers_13_to_18() -> None:
    def check(prefix: Path) -> None:
        server = Path(project.need(str(prefix / "bin/postgres"), "postgres"))
        report = audit(server)
        checksum, product = report["loops"]
        assert "mul_var" in product["function"], product
        expected = [
            ("page_checksum", bits_in(server, checksum["function"], r"psrld\s+\$17|ushr\s.*#17")),
            ("numeric_multiply", bits_in(server, product["function"], r"pmul(hw|udq|ld)\s|ml(a|al)\s+v")),
        ]
        assert widths(report) == widths(audit(stripped(server))) == expected, f"{widths(report)}, not {expected}"
        assert report["exit_code"] == any(bits == 0 for _, bits in expected)
        ((name, bits),) = widths(audit(stripped(tool := prefix / "bin/pg_checksums")))
        assert (name, bits) == ("page_checksum", bits_in(tool, "pg_checksum_page", r"psrld\s+\$17|ushr\s.*#17"))

    check_each([project.TOOLS / f"pg{version}" for version in VERSIONS], check)


def test_debians_builds_for_both_architectures() -> None:
    """They are stripped, so the judge is the code at the address that the audit gives."""
    marks = {"page_checksum": r"psrld\s+\$17, %xmm|ushr\s.*4s, #17", "numeric_multiply": r"pmul\w+\s.*%xmm|ml(a|al)\s+v"}

    def check(case: tuple[str, str, int]) -> None:
        architecture, pattern, count = case
        paths = list((project.TOOLS / f"debian-{architecture}").glob(pattern))
        assert paths, "it is missing: run `ci/install audit`"
        report = audit(paths[0])
        assert widths(report) == [(name, 128) for name in list(marks)[:count]], report
        for found in report["loops"]:
            bounds = [f"--start-address={found['address']}", f"--stop-address={found['address'] + 1024}"]
            assert re.search(marks[found["name"]], project.run(["llvm-objdump", "-d", *bounds, paths[0]]))

    programs = {"usr/lib/postgresql/*/bin/postgres": 2, "usr/lib/postgresql/*/bin/pg_checksums": 1, "usr/bin/pgbackrest": 1}
    check_each([(it, *program) for it in ("amd64", "arm64") for program in programs.items()], check)


def test_other_programs_have_neither_loop() -> None:
    others = [project.TOOLS / "pg18" / name for name in ("bin/psql", "bin/pg_dump", "lib/libpgtypes.so", "lib/libcrypto.so")]
    report = audit(*others)
    assert report["exit_code"] == 2 and not report["loops"] and len(report["errors"]) == 1, report


def test_our_kernels_are_as_the_gate_finds_them() -> None:
    """Built as they ship, and with no vectorizer, which leaves some loops scalar."""
    probe, judged = Probe("shipped"), set()
    for architecture in project.ARCHITECTURES:
        for flags in ("", "-O2 -fno-tree-vectorize"):
            variables = {"CC": project.gcc_for(architecture), "PAGESUM_KERNEL_CFLAGS": flags}
            variables |= {"CARGO_FEATURE_COLUMN": ""} if flags else {}
            objects = probe.run_build_script("audited", variables, project.triple(architecture))
            for variant in project.variants_of(architecture)[1:]:
                for algorithm in objects.algorithms(variant):
                    path, prefix = objects.path(algorithm, variant), f"{probe.symbol_prefix}{variant.name}_"
                    loops = disassembly.busiest_loops(path, variant.vector_bytes)
                    names = project.table_row(algorithm, "vectorized")
                    report = audit(path, *(f"--symbol={prefix}{name}" for name in names))
                    found = {name.removeprefix(prefix): bits for name, bits in widths(report)}
                    for name in (name for name in names if name in loops or flags):
                        is_wide = found[name] == 8 * variant.vector_bytes
                        assert is_wide == (name in loops), f"{path}: {name} has {found[name]} bits"
                        judged.add(is_wide)
                    if algorithm == "checksum":
                        assert {bits for _, bits in widths(audit(path))} == {8 * variant.vector_bytes}, path
    assert judged == {True, False}
    # In a program, they are all variants of one loop. The benchmarks' naive reference stands alone.
    found, reference = audit(stripped(probe.program.path))["loops"]
    assert reference["vector_bits"] < found["vector_bits"] and len(reference["variants"]) == 1
    built = {8 * variant.vector_bytes for variant in project.variants_of(project.HOST)}
    assert {variant["vector_bits"] for variant in found["variants"]} == built, found
