"""What a kernel is compiled for and what the processor is asked for must be one list."""

import re

import pytest

from lib import project
from lib.project import HOST, TARGET_DIR

from .support import adding, assert_falls_back, dropping

HIGHER = "higher instruction set"


@pytest.mark.parametrize(
    ("architecture", "script", "left", "words"),
    [
        ("x86_64", adding("-mavx2"), ["avx2", "avx512"], ["without c-portable, c-sse4.2,", HIGHER]),
        ("x86_64", adding("-mfma"), ["avx512"], ["c-avx2, so", HIGHER]),
        ("x86_64", adding("-mavx512ifma"), [], ["c-avx512, so", HIGHER]),
        ("x86_64", dropping("-mavx2"), ["portable", "sse42", "avx512"], ["c-avx2", "not use avx2"]),
        ("aarch64", adding("-march=armv8.2-a+sha3"), [], ["c-neon", HIGHER]),
    ],
    ids=["adds avx2", "adds fma", "adds ifma", "drops avx2", "adds sha3"],
)
def test_a_wrapper_cannot_change_the_instruction_set_unseen(
    build, wrapper, architecture, script, left, words
):
    objects = build(wrapper(architecture, script), project.triple(architecture))
    assert_falls_back(objects, left, *words)


@pytest.mark.full
def test_rust_is_compiled_for_no_feature_that_is_not_detected(probe, tmp_path):
    report = (probe.objects.folder / "build_report.rs").read_text()
    rows = re.findall(r'algorithm: "(?:checksum|numeric)".*features: &\[(.*?)\]', report)
    detected = [set(re.findall(r'"(.*?)"', row)) for row in rows]
    assert len(detected) == 2 * len(project.variants_of(HOST))

    listing = tmp_path / "pagesum.ll"
    command = ["cargo", "rustc", "--release", "--package=pagesum", "--no-default-features"]
    command += ["--features=numeric", f"--target-dir={TARGET_DIR / 'probe'}", "--"]
    # Cargo takes an unchanged crate for built, and would not write the listing again.
    once = f"--cfg=listing_{listing.parent.stat().st_mtime_ns}"
    project.run([*command, f"--emit=llvm-ir={listing}", "-Ccodegen-units=1", once])
    # LLVM's names for what the baseline has, and for parts of other features.
    implied = {"sse", "sse2", "crc32", "evex512", "neon", "fp-armv8", "v8a", "outline-atomics"}
    text = listing.read_text()
    by_number = dict(re.findall(r'(?m)^attributes #(\d+) .*"target-features"="(.*?)"', text))
    defined = re.findall(r"^define (.*) #(\d+)\b", text, re.MULTILINE)
    # multiversion detects for itself all that it compiles its clones of the plain loops for.
    lists = {by_number.get(number, "") for name, number in defined if "_version" not in name}
    compiled = [set(re.findall(r"\+([\w.-]+)", features)) - implied for features in lists]
    allowed = [features - implied for features in detected]
    assert all(features in [set(), *allowed] for features in compiled), compiled
    assert all(features in compiled for features in allowed if features), compiled
