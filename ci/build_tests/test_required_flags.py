"""A required flag that does not arrive, or is undone, behind the back of build.rs."""

import pytest

from lib import disassembly, project, trees
from lib.builds import Probe
from lib.project import HOST, REQUIRED_FLAGS

from .support import (
    COMPILERS,
    EVERYTHING,
    NUMERIC,
    PORTABLE,
    STRICT,
    X86,
    adding,
    assert_falls_back,
    assert_warns,
    dropping,
    full,
    machine_code,
    only_with,
)

(OTHER_ARCHITECTURE,) = set(project.ARCHITECTURES) - {HOST}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_all_are_listed_when_all_are_in_force(build, compiler):
    objects = build({"CC": compiler} | STRICT)
    for variant in project.variants_of(HOST):
        flags = objects.flags_in_force(variant).split()
        assert flags[-3:] == list(REQUIRED_FLAGS)
        assert set(variant.flags.split()[:1]) <= set(flags)


@pytest.mark.parametrize(
    ("compiler", "flag", "script"),
    [
        (HOST, "-funroll-loops", dropping("-funroll-loops")),
        (HOST, "-funroll-loops", adding("-fno-unroll-loops")),
        (HOST, "-funroll-loops", adding("--param max-unroll-times=1")),
        (HOST, "-funroll-loops", 'echo -fno-unroll-loops >"$0.$$"; ' + adding('"@$0.$$"')),
        (HOST, "-ftree-vectorize", dropping("-ftree-vectorize")),
        (HOST, "-ftree-vectorize", adding("-fno-tree-loop-vectorize")),
        (HOST, "-ftree-vectorize", adding("-fno-tree-slp-vectorize")),
        (HOST, "-O2", adding("-O1")),
        (HOST, "-O2", adding("-O3")),
        (OTHER_ARCHITECTURE, "-funroll-loops", dropping("-funroll-loops")),
        (OTHER_ARCHITECTURE, "-ftree-vectorize", dropping("-ftree-vectorize")),
        (OTHER_ARCHITECTURE, "-O2", adding("-O1")),
        full("clang", "-funroll-loops", adding("-fno-unroll-loops")),
        full("clang", "-ftree-vectorize", adding("-fno-vectorize")),
        full("clang", "-ftree-vectorize", adding("-fno-slp-vectorize")),
        full("clang", "-O2", adding("-O3")),
    ],
)
def test_no_flag_is_lost_unseen(build, wrapper, portable_tree, compiler, flag, script):
    target = project.triple(compiler) if compiler in project.ARCHITECTURES else ""
    features = NUMERIC if flag in project.table_row("checksum", "ignores") else {}
    objects = build(wrapper(compiler, script) | features, target, portable_tree)
    assert objects.succeeded, objects.output
    assert_warns(objects.warnings(), "c-portable", f"without {flag}")
    assert objects.flags_in_force(PORTABLE).split() == [it for it in REQUIRED_FLAGS if it != flag]


@pytest.mark.parametrize("flags", ["-fharden-compares", "-fsanitize=address"])
def test_instrumentation_hides_no_lost_flag(build, wrapper, portable_tree, flags):
    lossy = wrapper(HOST, dropping("-funroll-loops")) | {"CFLAGS": flags}
    warnings = build(lossy, tree=portable_tree).warnings()
    assert_warns(warnings, "c-portable", "without -funroll-loops")


@pytest.mark.full
def test_a_flag_that_clang_does_not_need_raises_no_alarm(build, wrapper):
    plain = machine_code(build({"CC": "clang"} | NUMERIC))
    for flag in REQUIRED_FLAGS[1:]:
        assert machine_code(build(wrapper("clang", dropping(flag)) | STRICT | NUMERIC)) == plain


def test_a_flag_that_an_algorithm_ignores_raises_no_alarm_for_it(build, wrapper, portable_tree):
    lossy = wrapper(HOST, dropping("-ftree-vectorize"))
    objects = build(lossy | STRICT)
    assert objects.succeeded, objects.output
    assert "-ftree-vectorize" not in objects.flags_in_force(PORTABLE)
    (warning,) = build(lossy | NUMERIC, tree=portable_tree).warnings()
    assert warning.endswith("; this affects only NUMERIC arithmetic")


@pytest.mark.full
def test_the_table_knows_which_flags_change_which_algorithm(build):
    def code(flags):
        objects = build({"CC": "gcc", "PAGESUM_KERNEL_CFLAGS": " ".join(flags)} | EVERYTHING)
        return {
            name: [
                disassembly.functions(objects.path(name, variant))
                for variant in project.c_variants(name, HOST)
            ]
            for name in project.ALGORITHMS
        }

    shipped = code(REQUIRED_FLAGS)
    for flag in REQUIRED_FLAGS[1:]:
        without = code(other for other in REQUIRED_FLAGS if other != flag)
        for name in project.ALGORITHMS:
            ignored = flag in project.table_row(name, "ignores")
            assert (without[name] == shipped[name]) == ignored, (name, flag)


def test_a_flag_lost_in_one_variant_names_that_one(build, wrapper):
    script = only_with("-mno-avx512f", dropping("-funroll-loops"))
    (warning,) = build(wrapper("x86_64", script), X86).warnings()
    assert warning.startswith("kernel c-avx2 is built without -funroll-loops")


def test_a_flag_lost_from_the_table_is_seen_too(build, portable_tree):
    trees.spoil(portable_tree / "kernels/variants.txt", r"^(required.*) -funroll-loops", r"\1")
    assert_warns(build({"CC": "gcc"}, tree=portable_tree).warnings(), "without -funroll-loops")


def test_a_lost_flag_fails_strict_mode_and_shows_in_the_api(build, consumer, probe, wrapper):
    lossy = wrapper(HOST, dropping("-funroll-loops"))
    strict = build(lossy | STRICT)
    assert not strict.succeeded and "without -funroll-loops" in strict.output, strict.output

    info = consumer(lossy).info()
    assert [row.split()[0] for row in info["runs"]] == probe.program.info()["runs"]
    assert_warns(info["warning"], "without -funroll-loops")
    listed = [flags for flags in info["flags"] if flags.startswith("c-")]
    assert listed and all(flags.endswith(" -O2 -ftree-vectorize") for flags in listed)


@pytest.mark.full
def test_the_probe_notices_a_wrapper_that_changes_under_one_name(wrapper):
    """Cargo does not, so the gate would judge an earlier build."""
    unoptimized = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}
    assert not Probe("build-test-wrapper", wrapper(HOST, "") | unoptimized).objects.warnings()
    lossy = wrapper(HOST, dropping("-funroll-loops")) | unoptimized
    info = Probe("build-test-wrapper", lossy).program.info()
    assert_warns(info["warning"], "without -funroll-loops")


@pytest.mark.parametrize("script", [adding("-O0"), adding("-Os"), dropping("-O2")])
def test_without_optimisation_the_rust_family_runs(build, wrapper, script):
    assert_falls_back(build(wrapper(HOST, script)), [], "does not optimise")
