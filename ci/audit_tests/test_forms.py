"""The forms that a build takes, and the program's options."""

from pathlib import Path

import pytest

from lib import project

from .support import AVX512, STOCK, X86_GCC, Compiler, archive, audit, folder, stripped, widths

NO_UNWIND = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@pytest.mark.parametrize("bits", [0, 128])
def test_the_checksum_is_found_however_it_is_linked(compiler, bits):
    flags = STOCK if bits else f"-O2 {compiler.no_vectors()}"
    # Vectorized neighbours, one of them with the same prime.
    neighbours = compiler.object(f"-O3 -fPIC {NO_UNWIND}", "neighbours.c")
    sources = ("checksum.c", neighbours, "main.c")
    bare = compiler.make(f"{flags} {NO_UNWIND}", *sources)
    forms = [
        archive(
            neighbours,
            compiler.object(f"{flags} -ffunction-sections -fdata-sections", "checksum.c"),
        ),
        stripped(compiler.make(f"{flags} -shared -fPIC", *sources)),
        compiler.make(f"{flags} -static -fno-pie -s", *sources),
        stripped(bare),
        stripped(bare, "--strip-sections"),
    ]
    if compiler.name == "gcc":
        forms.append(stripped(compiler.make(f"{flags} -flto", *sources)))
    report = audit(*forms)
    found = [(Path(it["path"]), it["vector_bits"]) for it in report["loops"]]
    assert found == [(form, bits) for form in forms] and not report["errors"], report


def test_intermediate_code_is_named_as_such(compiler):
    unlinked = compiler.object("-O2 -flto", "checksum.c")
    mixed = archive(unlinked, compiler.object(STOCK, "checksum.c"))
    for path in (unlinked, archive(unlinked), mixed):
        report = audit(path)
        assert report["exit_code"] == 2 and "link-time" in report["errors"][0]["message"], report


def test_a_fallback_passes_only_where_the_processor_chooses():
    plain = X86_GCC.object(f"-O2 {X86_GCC.no_vectors()} -Dpg_checksum_page=plain", "checksum.c")
    wide = X86_GCC.object(f"{STOCK} -mavx2 -Dpg_checksum_page=wide", "checksum.c")
    for way in (1, 2):
        report = audit(
            stripped(X86_GCC.make(f"-O2 -DCHOOSE={way}", "dispatch.c", plain, wide)),
            "--require=256",
        )
        assert widths(report) == [("page_checksum", 256)] and report["exit_code"] == 0, report
        assert [it["instruction_set"] for it in report["loops"][0]["variants"]] == [
            "AVX2",
            "scalar",
        ]
    # A static program always asks what the processor has, and under LTO `main` holds the plain loop.
    inlined = X86_GCC.object(
        f"-O2 -flto {X86_GCC.no_vectors()} -Dpg_checksum_page=plain", "checksum.c"
    )
    programs = [
        X86_GCC.make(flags, "dispatch.c", plain, wide) for flags in ("-O2", "-O2 -static -s")
    ]
    programs.append(
        X86_GCC.make(f"-O2 -flto {X86_GCC.no_vectors()} -static -s", "dispatch.c", inlined, wide)
    )
    for both in (*programs, archive(wide, plain)):
        report = audit(both)
        assert (
            widths(report) == [("page_checksum", 256), ("page_checksum", 0)]
            and report["exit_code"] == 1
        )


def test_any_function_by_its_name(compiler):
    fast = compiler.make("-O3 -shared -fPIC", "neighbours.c")
    slow = compiler.make(f"-O3 -shared -fPIC {compiler.no_vectors()}", "neighbours.c")
    names = ("scale", "add_bytes", "moves", "hash", "cases")
    symbols = [f"--symbol={name}" for name in names]
    found = widths(audit(stripped(fast), *symbols))
    assert found == list(zip(names, (128, 128, 0, 0, 0), strict=True)), found
    assert widths(audit(slow, *symbols)) == [(name, 0) for name in names]
    for options, exit_code in (
        (["--symbol=scale"], 0),
        (["--symbol=scale", "--require=128"], 0),
        (["--symbol=scale", "--require=256"], 1),
        (["--symbol=scale", "--symbol=absent"], 2),
        (["--symbol=no_loop"], 2),
        ([], 2),
    ):
        assert audit(fast, *options)["exit_code"] == exit_code, options


def test_clones_are_variants():
    clones = "-include " + str(header := folder() / "clones.h")
    header.write_text(
        '#include <stddef.h>\n__attribute__((target_clones("avx2", "default")))\n'
        "void scale(float *restrict, const float *restrict, size_t);\n"
    )
    for made in (
        X86_GCC.object(f"-O3 {clones}", "neighbours.c"),
        X86_GCC.make(f"-O3 -shared -fPIC {clones}", "neighbours.c"),
    ):
        (found,) = audit(made, "--symbol=scale")["loops"]
        assert [it["vector_bits"] for it in found["variants"]] == [256, 128], found


def test_losses_are_listed_the_worst_first():
    old = X86_GCC.make("-O3 -mavx2 -shared -fPIC", "neighbours.c", "checksum.c")
    flags = f"-O2 {X86_GCC.no_vectors()} -DNARROW -mavx2 -shared -fPIC"
    new = X86_GCC.make(flags, "neighbours.c", X86_GCC.object(f"{STOCK} -mavx2 -fPIC", "checksum.c"))
    report = audit(new, "--against", old)
    lost = [(it["name"], it["old_vector_bits"], it["vector_bits"]) for it in report["regressions"]]
    assert sorted(lost[:2]) == [("scale", 256, 0), ("triple", 256, 0)], lost
    assert lost[2:] == [("add_bytes", 256, 128)] and report["exit_code"] == 1, lost
    assert len(audit(new, "--against", old, "--symbol=add_bytes")["regressions"]) == 1
    assert (
        audit(old, "--against", new)["exit_code"] == audit(old, "--against", old)["exit_code"] == 0
    )

    programs = [
        stripped(X86_GCC.make(it, "main.c", "checksum.c")) for it in (STOCK, f"{STOCK} -mavx2")
    ]
    (lost_loop,) = audit(programs[0], "--against", programs[1])["regressions"]
    assert (lost_loop["name"], lost_loop["vector_bits"]) == ("page_checksum", 128)
    assert (
        audit(X86_GCC.make("-O3 -mavx2 -shared -fPIC", "neighbours.c"), "--against", old)[
            "exit_code"
        ]
        == 2
    )
    foreign = Compiler("gcc", "aarch64").make(STOCK, "main.c", "checksum.c")
    for unlike in (foreign, project.ROOT / "README.md"):
        assert audit(programs[0], "--against", unlike)["exit_code"] == 2


def test_the_sign_of_one_float_is_no_vector_work(compiler):
    names = ("negate", "absolute", "copy_sign")
    for flags, bits in [("", 128), *[(AVX512, 512)] * (compiler.architecture == "x86_64")]:
        for more, expected in (("", bits), (compiler.no_vectors(), 0)):
            made = compiler.object(f"-O3 {flags} {more}", "signs.c")
            found = widths(audit(made, *(f"--symbol={name}" for name in names)))
            assert found == [(name, expected) for name in names]


def test_overloads_are_no_variants():
    report = audit(X86_GCC.make("-O3 -mavx2 -shared -fPIC", "overloads.cpp"), "--symbol=scale")
    assert sorted(widths(report)) == [("scale", 0), ("scale", 256)] and report["exit_code"] == 1, (
        report
    )


def test_a_loss_is_seen_where_no_loop_is_left(compiler):
    old, new = (compiler.object(f"-O3 {flags}", "short.c") for flags in ("", compiler.no_vectors()))
    report = audit(new, "--against", old)
    assert [(it["name"], it["vector_bits"]) for it in report["regressions"]] == [
        ("scale_eight", 0)
    ], report
