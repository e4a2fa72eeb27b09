"""When C code is left out, the warning names what was lost and what runs instead."""

import itertools
import random
import re

import pytest

from lib import project
from lib.project import HOST

from .support import (
    EVERYTHING,
    NO_COMPILER,
    NUMERIC,
    STRICT,
    X86,
    adding,
    assert_falls_back,
    assert_warns,
    full,
    only_with,
    rejecting,
)

# The processors whose best kernel is each variant's. qemu has no AVX-512.
MODELS = {"portable": "qemu64", "sse4.2": "Nehalem", "avx2": "Haswell"}


def failing(algorithm, variant):
    fail = f'echo "error: no {algorithm}" >&2; exit 1'
    in_variant = only_with(f"-DKERNEL_IS_{variant.upper().replace('.', '')}", fail)
    return only_with(f"kernels/{algorithm}.c", in_variant)


def rows_on(model, program):
    """The kernels that run on this processor, best first, each with its row of `double`."""
    output = project.run([*project.emulator("x86_64", model), program.path])
    return dict(re.findall(r"^runs\t(\S+) (\S+)", output, re.MULTILINE))


def test_an_assembler_without_ifma_loses_only_that_product(build, wrapper):
    old = wrapper("x86_64", adding("-Wa,-march=+noavx512ifma"))
    (warning,) = build(old | NUMERIC, X86).warnings()
    assert warning.startswith(
        "kernel c-avx512 lacks its code for IFMA products, and uses its ordinary NUMERIC product "
        "instead: ifma.c does not compile: "
    )
    assert "vpmadd52" in warning


def test_a_compiler_without_fma_loses_one_kernel_and_part_of_another(build, wrapper):
    assert build(wrapper("x86_64", rejecting("-mfma")) | NUMERIC, X86).warnings() == [
        "built without c-avx512, so c-avx2 runs instead: "
        "checksum.c does not compile: no option -mfma",
        "kernel c-avx2 lacks its code for Fourier transforms, and uses that of c-sse4.2 instead: "
        "fft.c does not compile: no option -mfma",
    ]


@pytest.mark.parametrize(
    ("algorithm", "variant", "features", "start"),
    [
        ("numeric", "avx2", NUMERIC, "built without c-avx2, so c-sse4.2 runs instead"),
        full(
            "column",
            "sse4.2",
            EVERYTHING,
            "kernel c-sse4.2 lacks its code for decimal columns, and uses plain Rust loops instead",
        ),
    ],
)
def test_one_failure_gives_one_warning(build, wrapper, algorithm, variant, features, start):
    (warning,) = build(wrapper("x86_64", failing(algorithm, variant)) | features, X86).warnings()
    assert warning == f"{start}: {algorithm}.c does not compile: no {algorithm}"


@pytest.mark.parametrize("seed", [0, 1, *map(full, range(2, 8))])
def test_what_a_warning_names_is_what_runs(consumer, wrapper, seed):
    rows = list(itertools.product(("checksum", "double"), MODELS))
    broken = random.Random(seed).sample(rows, 2 + seed % 3)
    compiler = wrapper("x86_64", "\n".join(failing(*row) for row in broken))
    program = consumer(compiler, "x86_64")
    warnings = program.info()["warning"]
    running = {f"c-{variant}": rows_on(model, program) for variant, model in MODELS.items()}

    chosen = {kernel: next(iter(rows)) for kernel, rows in running.items()}
    lost = {kernel: best for kernel, best in chosen.items() if best != kernel}
    assert set(lost) == {f"c-{variant}" for name, variant in broken if name == "checksum"}
    expected = []
    if lost:
        others = list(dict.fromkeys(lost.values()))
        verb = "runs" if len(others) == 1 else "run"
        expected.append(f"built without {', '.join(lost)}, so {', '.join(others)} {verb} instead")
    for kernel in (kernel for kernel in running if kernel not in lost):
        if (row := running[kernel][kernel].split("+")[0]) != kernel:
            other = f"that of {row}" if row.startswith("c-") else "plain Rust loops"
            expected.append(
                f"kernel {kernel} lacks its code for doubling, and uses {other} instead"
            )
    assert [warning.split(":")[0] for warning in warnings] == expected


def test_a_new_algorithm_finds_its_own_rows(consumer):
    """`new_algorithm/` asks for FMA beside AVX2, and its Rust side is a loop that is dispatched."""
    # An Arm host has to emulate x86-64 for this, as it has nothing to fall back from.
    program = consumer(STRICT | {"CC": project.gcc_for("x86_64")}, "x86_64")

    def rust(tier, *kernels):
        return {f"rust-{kernel}": f"rust-{tier}" for kernel in kernels}

    narrow = {"c-portable": "c-portable", "c-sse4.2": "c-sse4.2"}
    for model, expected in {
        "qemu64": {"c-portable": "c-portable"} | rust("portable", "portable"),
        "Nehalem": narrow | rust("sse4.2", "portable", "sse4.2"),
        "Haswell": narrow | {"c-avx2": "c-avx2+fma"} | rust("avx2", *MODELS),
        # The kernel stays, and only the new algorithm falls back.
        "Haswell,-fma": narrow | {"c-avx2": "c-sse4.2"} | rust("avx2", *MODELS),
    }.items():
        assert rows_on(model, program) == expected, model
    if HOST == "x86_64" and project.host_variants()[-1].name == "avx512":
        row = "c-avx512+ifma" if "avx512ifma" in project.host_flags() else "c-avx2+fma"
        assert f"c-avx512 {row}" in program.info()["runs"]


def test_a_missing_instruction_set_loses_only_its_kernel(build, wrapper):
    objects = build(wrapper("x86_64", rejecting("-mavx512f")), X86)
    words = ("without c-avx512, so c-avx2 runs", "no option -mavx512f")
    assert_falls_back(objects, ["portable", "sse42", "avx2"], *words)


def test_a_missing_required_flag_leaves_the_rust_family(build, wrapper):
    objects = build(wrapper(HOST, rejecting("-funroll-loops")))
    assert_falls_back(objects, [], "c-portable", "rust-portable", "no option -funroll-loops")


def test_a_broken_archiver_leaves_the_rust_family(build):
    assert_falls_back(build({"AR": "false"}), [], "archiver failed")


def test_without_a_compiler_the_api_gives_the_cause(consumer):
    info = consumer(NO_COMPILER | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}).info()
    assert info["chosen"] == [project.host_variants()[-1].kernel("rust")]
    assert_warns(info["warning"], "no C compiler", "/nonexistent/cc", info["chosen"][0])
    assert_warns(info["warning"], "Rust kernels", "opt-level=0 in the profile")
    assert_warns(info["refused"], "c-portable was not built", "no C compiler")


def test_strict_mode_fails_without_a_compiler(build):
    objects = build(NO_COMPILER | STRICT)
    assert not objects.succeeded and "no C compiler" in objects.output
    assert build(NO_COMPILER | {"PAGESUM_STRICT": "0"}).succeeded
