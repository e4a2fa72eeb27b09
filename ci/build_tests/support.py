"""Settings for build.rs, scripts for a wrapped compiler, and assertions on the outcome."""

import pytest

from lib import disassembly, project
from lib.builds import Objects, Program
from lib.project import HOST

STRICT = {"PAGESUM_STRICT": "1"}
NO_COMPILER = {"CC": "/nonexistent/cc"}
# The checksum alone compiles several times as fast, so a test must ask for the other algorithms.
NUMERIC = {"CARGO_FEATURE_NUMERIC": "1"}
EVERYTHING = NUMERIC | {"CARGO_FEATURE_COLUMN": "1"}
X86, ARM = map(project.triple, project.ARCHITECTURES)
PORTABLE = project.VARIANTS[0]
COMPILERS = ["gcc", pytest.param("clang", marks=pytest.mark.full)]
# With a sysroot that is not there, clang finds no header but its own.
WITHOUT_SDK = {
    "CC": "clang",
    "CFLAGS": "--sysroot=/nonexistent",
    "AR": "llvm-ar",
    "SDKROOT": "/",
    "MACOSX_DEPLOYMENT_TARGET": "11.0",
}


def full(*values: object) -> object:
    """A case that only ci/full runs."""
    return pytest.param(*values, marks=pytest.mark.full)


def adding(flags: str) -> str:
    return f'set -- "$@" {flags}'


def dropping(flag: str) -> str:
    return f'for word; do shift; [[ $word == {flag} ]] || set -- "$@" "$word"; done'


def only_with(word: str, script: str) -> str:
    return f'if [[ " $* " == *" {word} "* ]]; then {script}; fi'


def rejecting(flag: str) -> str:
    return only_with(flag, f'echo "cc: error: no option {flag}" >&2; exit 1')


def machine_code(objects: Objects) -> list[object]:
    assert objects.succeeded and not objects.warnings(), objects.output
    return [
        disassembly.functions(objects.path(algorithm, variant))
        for variant in project.variants_of(HOST)
        for algorithm in objects.algorithms(variant)
    ]


def assert_right_answers(program: Program) -> None:
    assert program.check(["default", *program.info()["runs"]])


def assert_warns(warnings: list[str], *words: str) -> None:
    found = any(all(word in warning for word in words) for warning in warnings)
    assert found, f"{words} not in {warnings}"


def assert_falls_back(objects: Objects, left: list[str], *words: str) -> None:
    assert objects.succeeded and objects.built() == left, objects.output
    assert_warns(objects.warnings(), *words)
