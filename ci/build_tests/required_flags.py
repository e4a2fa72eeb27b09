"""A required flag that does not arrive, or is undone, behind the back of build.rs."""

from collections.abc import Mapping

from lib import disassembly, project, trees
from lib.builds import Probe
from lib.project import HOST, REQUIRED_FLAGS

from .support import (
    ARM,
    COLUMNS,
    STRICT,
    X86,
    adding,
    assert_falls_back,
    assert_warns,
    build,
    dropping,
    machine_code,
    probe,
    wrapper,
)

PORTABLE = project.VARIANTS[0]


def assert_only_this_is_lost(flag: str, variables: Mapping[str, str], target: str = "") -> None:
    objects = build(variables, target)
    assert objects.succeeded, objects.output
    assert_warns(objects.warnings(), "c-portable", f"without {flag}")
    others = [other for other in REQUIRED_FLAGS if other != flag]
    assert objects.flags_in_force(PORTABLE).split() == others, objects.flags_in_force(PORTABLE)


def test_all_are_listed_when_all_are_in_force() -> None:
    for compiler in ("gcc", "clang"):
        objects = build({"CC": compiler} | STRICT)
        for variant in project.variants_of(HOST):
            flags = objects.flags_in_force(variant).split()
            assert flags[-3:] == list(REQUIRED_FLAGS), flags
            assert set(variant.flags.split()[:1]) <= set(flags), flags


def test_gcc_cannot_lose_a_flag_unseen() -> None:
    for flag, scripts in {
        "-funroll-loops": [
            dropping("-funroll-loops"),
            adding("-fno-unroll-loops"),
            adding("--param max-unroll-times=1"),
            'echo -fno-unroll-loops >"$0.$$"; ' + adding('"@$0.$$"'),
        ],
        "-ftree-vectorize": [
            dropping("-ftree-vectorize"),
            adding("-fno-tree-loop-vectorize"),
            adding("-fno-tree-slp-vectorize"),
        ],
        "-O2": [adding("-O1"), adding("-O3")],
    }.items():
        for script in scripts:
            assert_only_this_is_lost(flag, wrapper(HOST, script))
        for architecture, target in (("x86_64", X86), ("aarch64", ARM)):
            if architecture != HOST:
                assert_only_this_is_lost(flag, wrapper(architecture, scripts[0]), target)


def test_instrumentation_hides_no_lost_flag() -> None:
    for flags in ("-fharden-compares", "-fsanitize=address"):
        lossy = wrapper(HOST, dropping("-funroll-loops")) | {"CFLAGS": flags}
        assert_warns(build(lossy).warnings(), "c-portable", "without -funroll-loops")


def test_clang_cannot_lose_a_flag_unseen() -> None:
    for flag, undoing in (
        ("-funroll-loops", "-fno-unroll-loops"),
        ("-ftree-vectorize", "-fno-vectorize"),
        ("-ftree-vectorize", "-fno-slp-vectorize"),
        ("-O2", "-O3"),
    ):
        assert_only_this_is_lost(flag, wrapper("clang", adding(undoing)))


def test_a_flag_that_changes_no_code_raises_no_alarm() -> None:
    plain = machine_code(build({"CC": "clang"}))
    assert machine_code(build(wrapper("clang", dropping("-funroll-loops")) | STRICT)) == plain
    assert machine_code(build(wrapper("clang", dropping("-ftree-vectorize")) | STRICT)) == plain

    checksum_only = {"CARGO_FEATURE_NUMERIC": ""} | STRICT
    objects = build(wrapper(HOST, dropping("-ftree-vectorize")) | checksum_only)
    assert objects.succeeded, objects.output
    assert "-ftree-vectorize" not in objects.flags_in_force(PORTABLE)


def test_the_table_knows_which_flags_change_which_algorithm() -> None:
    def code(flags: str) -> dict[str, list[object]]:
        objects = build({"CC": "gcc", "PAGESUM_KERNEL_CFLAGS": flags} | COLUMNS)
        return {
            name: [
                disassembly.functions(objects.path(name, variant))
                for variant in project.c_variants(name, HOST)
            ]
            for name in project.ALGORITHMS
        }

    shipped = code(" ".join(REQUIRED_FLAGS))
    for flag in REQUIRED_FLAGS[1:]:
        without = code(" ".join(other for other in REQUIRED_FLAGS if other != flag))
        for name in project.ALGORITHMS:
            ignored = flag in project.table_row(name, "ignores")
            assert (without[name] == shipped[name]) == ignored, (name, flag)


def test_a_flag_lost_in_one_variant_names_that_one() -> None:
    script = f'if [[ " $* " == *" -mno-avx512f "* ]]; then {dropping("-funroll-loops")}; fi'
    (warning,) = build(wrapper("x86_64", script), X86).warnings()
    assert warning.startswith("kernel c-avx2 is built without -funroll-loops"), warning


def test_a_flag_lost_from_the_table_is_seen_too() -> None:
    tree = trees.copy("build-test-tree")
    trees.spoil(tree / "kernels/variants.txt", r"^(required.*) -funroll-loops", r"\1")
    assert_warns(build({"CC": "gcc"}, tree=tree).warnings(), "without -funroll-loops")


def test_a_lost_flag_fails_strict_mode_and_shows_in_the_api() -> None:
    # The wrapper then changes under the same name, which Cargo does not notice.
    assert not Probe("build-test-cargo", wrapper(HOST, "")).objects.warnings()
    lossy = wrapper(HOST, dropping("-funroll-loops"))
    strict = build(lossy | STRICT)
    assert not strict.succeeded and "without -funroll-loops" in strict.output, strict.output

    info = Probe("build-test-cargo", lossy).program.info()
    assert info["runs"] == probe().program.info()["runs"]
    assert_warns(info["warning"], "without -funroll-loops")
    listed = [flags for flags in info["flags"] if flags.startswith("c-")]
    assert listed and all(flags.endswith(" -O2 -ftree-vectorize") for flags in listed), listed


def test_without_optimisation_the_rust_family_runs() -> None:
    for script in (adding("-O0"), adding("-Os"), dropping("-O2")):
        assert_falls_back(wrapper(HOST, script), "", [], "does not optimise")
