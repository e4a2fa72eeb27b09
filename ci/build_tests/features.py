"""What a kernel is compiled for and what the processor is asked for must be one list."""

import re
import shutil
from pathlib import Path

from lib import builds, project, trees
from lib.project import HOST, TARGET_DIR

from .support import STRICT, X86, adding, assert_falls_back, dropping, probe, wrapper

NEW_ALGORITHM = Path(__file__).parent / "new_algorithm"


def test_a_wrapper_cannot_change_the_instruction_set_unseen() -> None:
    def assert_leaves(script: str, left: list[str], *words: str) -> None:
        assert_falls_back(wrapper("x86_64", script), X86, left, *words)

    higher = "higher instruction set"
    assert_leaves(adding("-mavx2"), ["avx2", "avx512"], "c-portable, c-sse4.2", higher)
    assert_leaves(adding("-mfma"), ["avx512"], "c-avx2", higher)
    assert_leaves(adding("-mavx512ifma"), [], "c-avx512", higher)
    assert_leaves(dropping("-mavx2"), ["portable", "sse42", "avx512"], "c-avx2", "not use avx2")
    arm = wrapper("aarch64", adding("-march=armv8.2-a+sha3"))
    assert_falls_back(arm, project.triple("aarch64"), [], "c-neon", higher)


def test_rust_is_compiled_for_no_feature_that_is_not_detected() -> None:
    report = (probe().objects.folder / "build_report.rs").read_text()
    rows = re.findall(r'algorithm: "(?:checksum|numeric)".*features: &\[(.*?)\]', report)
    detected = [set(re.findall(r'"(.*?)"', row)) for row in rows]
    assert len(detected) == 2 * len(project.variants_of(HOST))

    listing = project.empty_folder("build-test-ir") / "pagesum.ll"
    command = ["cargo", "rustc", "--release", "--package=pagesum", "--no-default-features"]
    command += ["--features=numeric", f"--target-dir={TARGET_DIR / 'probe'}", "--"]
    # Cargo takes an unchanged crate for built, and would not write the listing again.
    once = f"--cfg=listing_{listing.parent.stat().st_mtime_ns}"
    project.run([*command, f"--emit=llvm-ir={listing}", "-Ccodegen-units=1", once])
    # LLVM's names for what the baseline has, and for parts of other features.
    implied = {"sse", "sse2", "crc32", "evex512", "neon", "fp-armv8", "v8a", "outline-atomics"}
    text = listing.read_text()
    by_number = dict(re.findall(r'^attributes #(\d+) .*"target-features"="(.*?)"', text, re.MULTILINE))
    defined = re.findall(r"^define (.*) #(\d+)\b", text, re.MULTILINE)
    # multiversion detects for itself all that it compiles its clones of the plain loops for.
    lists = {by_number.get(number, "") for name, number in defined if "_version" not in name}
    compiled = [set(re.findall(r"\+([\w.-]+)", features)) - implied for features in lists]
    allowed = [features - implied for features in detected]
    assert all(features in [set(), *allowed] for features in compiled), compiled
    assert all(features in compiled for features in allowed if features), compiled


def test_a_new_algorithm_touches_no_other_and_finds_its_own_rows() -> None:
    """`new_algorithm/` asks for FMA beside AVX2, and its Rust side is a loop that is dispatched."""
    tree = trees.copy("build-test-tree")
    shutil.copy(NEW_ALGORITHM / "double.c", tree / "kernels")
    shutil.copy(NEW_ALGORITHM / "double.rs", tree / "src/cpu")
    with (tree / "kernels/variants.txt").open("a") as table:
        table.write((NEW_ALGORITHM / "variants.txt").read_text())
    trees.spoil(tree / "src/cpu/mod.rs", r"^mod detect;", "mod detect;\npub mod double;")

    main = """fn main() {
        for kernel in pagesum::cpu::Kernel::available() {
            println!("{kernel} {}", pagesum::cpu::double::row_that_runs(kernel));
        }
    }"""
    # An Arm host has to emulate x86-64 for this, as it has nothing to fall back from.
    variables = STRICT | {"CC": project.gcc_for("x86_64")}
    messages = builds.build_on(tree, main, environment=variables, architecture="x86_64")
    program = next(message["executable"] for message in messages if message.get("executable"))

    def rows(runner: list[str]) -> dict[str, str]:
        lines = project.run([*runner, program]).splitlines()
        return {kernel: row for kernel, row in map(str.split, lines)}

    def rust(tier: str, *kernels: str) -> dict[str, str]:
        return {f"rust-{kernel}": f"rust-{tier}" for kernel in kernels}

    narrow = {"c-portable": "c-portable", "c-sse4.2": "c-sse4.2"}
    all_rust = ("portable", "sse4.2", "avx2")
    for model, expected in {
        "qemu64": {"c-portable": "c-portable"} | rust("portable", "portable"),
        "Nehalem": narrow | rust("sse4.2", *all_rust[:2]),
        "Haswell": narrow | {"c-avx2": "c-avx2+fma"} | rust("avx2", *all_rust),
        # The kernel stays, with its checksum and NUMERIC. Only the new algorithm falls back.
        "Haswell,-fma": narrow | {"c-avx2": "c-sse4.2"} | rust("avx2", *all_rust),
    }.items():
        assert (found := rows(project.emulator("x86_64", model))) == expected, (model, found)
    if HOST == "x86_64" and project.host_variants()[-1].name == "avx512":
        has_ifma = "avx512ifma" in project.host_flags()
        assert rows([])["c-avx512"] == ("c-avx512+ifma" if has_ifma else "c-avx2+fma")
