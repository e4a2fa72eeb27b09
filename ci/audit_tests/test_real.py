"""Programs that others built, and our own kernels."""

import re

import pytest

from lib import disassembly, project
from lib.builds import Probe

from .support import audit, stripped, widths

SHIFT = r"psrld\s+\$17|ushr\s.*#17"
MULTIPLY = r"pmul(hw|udq|ld)\s|ml(a|al)\s+v"


def bits_in(path, function, pattern):
    """The widest vector instruction of this kind in a function, by llvm-objdump."""
    command = ["llvm-objdump", "--no-show-raw-insn", f"--disassemble-symbols={function}"]
    lines = project.run([*command, path]).splitlines()
    assert len(lines) > 20, f"{path} lacks {function}"
    found = (line for line in lines if re.search(pattern, line))
    return max((8 * disassembly.register_bytes(line) or 128 for line in found), default=0)


@pytest.mark.parametrize("version", range(12, 19))
def test_real_servers(version):
    programs = project.TOOLS / f"pg{version}/bin"
    server = project.need(str(programs / "postgres"), "postgres")
    report = audit(server)
    checksum, product = report["loops"]
    assert "mul_var" in product["function"]
    expected = [
        ("page_checksum", bits_in(server, checksum["function"], SHIFT)),
        ("numeric_multiply", bits_in(server, product["function"], MULTIPLY)),
    ]
    assert widths(report) == widths(audit(stripped(server))) == expected
    assert report["exit_code"] == any(bits == 0 for _, bits in expected)
    tool = programs / "pg_checksums"
    bits = bits_in(tool, "pg_checksum_page", SHIFT)
    assert widths(audit(stripped(tool))) == [("page_checksum", bits)]

    # All have the flags that vectorize the product, but before 14 those do not help.
    cflags = project.run([programs / "pg_config", "--cflags"]).split()
    assert {"-O2", "-ftree-vectorize"} <= set(cflags)
    assert (product["vector_bits"] > 0) == (version >= 14)
    assert not checksum["flags"] and not product["flags"]
    if version < 14:
        assert not product["flags_for_this_processor"] and product["estimated_gain"] is None
        assert f"in PostgreSQL {version};" in product["caveat"]
    # gcc knows this flag from version 11 on.
    if re.search(r"GCC: .*\) ([5-9]|10)\.", project.run(["llvm-readelf", "-p.comment", server])):
        assert "-march=x86-64-v4" not in checksum["flags_for_this_processor"]


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("usr/lib/postgresql/*/bin/postgres", 2),
        ("usr/lib/postgresql/*/bin/pg_checksums", 1),
        ("usr/bin/pgbackrest", 1),
    ],
)
def test_debians_builds(architecture, pattern, count):
    """They are stripped, so the judge is the code at the address that the audit gives."""
    marks = {
        "page_checksum": r"psrld\s+\$17, %xmm|ushr\s.*4s, #17",
        "numeric_multiply": r"pmul\w+\s.*%xmm|ml(a|al)\s+v",
    }
    paths = list((project.TOOLS / f"debian-{architecture}").glob(pattern))
    assert paths, "it is missing: run `ci/install audit`"
    report = audit(paths[0])
    assert widths(report) == [(name, 128) for name in list(marks)[:count]]
    for found in report["loops"]:
        start = found["address"]
        bounds = [f"--start-address={start}", f"--stop-address={start + 1024}"]
        listing = project.run(["llvm-objdump", "-d", *bounds, paths[0]])
        assert re.search(marks[found["name"]], listing)


def test_other_programs_have_neither_loop():
    names = ("bin/psql", "bin/pg_dump", "lib/libpgtypes.so", "lib/libcrypto.so")
    report = audit(*(project.TOOLS / "pg18" / name for name in names))
    assert report["exit_code"] == 2 and not report["loops"] and len(report["errors"]) == 1, report


@pytest.fixture(scope="module")
def probe(worker_id):
    return Probe(f"audit-test-probe-{worker_id}")


@pytest.mark.full
@pytest.mark.parametrize("architecture", project.ARCHITECTURES)
@pytest.mark.parametrize("flags", ["", "-O2 -fno-tree-vectorize"])
def test_our_kernels_are_as_the_gate_finds_them(probe, worker_id, architecture, flags):
    """Built as they ship, and with no vectorizer, which leaves some loops scalar."""
    variables = {"CC": project.gcc_for(architecture), "PAGESUM_KERNEL_CFLAGS": flags}
    variables |= {"CARGO_FEATURE_COLUMN": ""} if flags else {}
    target = project.triple(architecture)
    objects, judged = probe.run_build_script(f"audited-{worker_id}", variables, target), set()
    for variant in project.variants_of(architecture)[1:]:
        prefix, bits = f"{probe.symbol_prefix}{variant.name}_", 8 * variant.vector_bytes
        for algorithm in objects.algorithms(variant):
            path = objects.path(algorithm, variant)
            loops = disassembly.busiest_loops(path, variant.vector_bytes)
            names = project.table_row(algorithm, "vectorized")
            found = dict(widths(audit(path, *(f"--symbol={prefix}{name}" for name in names))))
            for name in (name for name in names if name in loops or flags):
                assert (found[prefix + name] == bits) == (name in loops), (path, name)
                judged.add(name in loops)
            if algorithm == "checksum":
                assert {width for _, width in widths(audit(path))} == {bits}, path
    assert judged == ({True, False} if flags else {True})


@pytest.mark.full
def test_our_kernels_are_variants_of_one_loop(probe):
    """The benchmarks' naive reference stands alone."""
    found, reference = audit(stripped(probe.program.path))["loops"]
    assert reference["vector_bits"] < found["vector_bits"] and len(reference["variants"]) == 1
    built = {8 * variant.vector_bytes for variant in project.variants_of(project.HOST)}
    assert {variant["vector_bits"] for variant in found["variants"]} == built
