"""Ways to run build.rs, and to say what it must have done."""

import functools
from collections.abc import Mapping
from pathlib import Path

from lib import disassembly, project
from lib.builds import Objects, Probe, Program
from lib.project import HOST, ROOT

STRICT = {"PAGESUM_STRICT": "1"}
NO_COMPILER = {"CC": "/nonexistent/cc"}
# They take several times as long to compile as the rest, so a test must ask for them.
COLUMNS = {"CARGO_FEATURE_COLUMN": "1"}
X86, ARM = map(project.triple, project.ARCHITECTURES)


@functools.cache
def probe() -> Probe:
    return Probe("shipped")


def build(variables: Mapping[str, str], target: str = "", tree: Path = ROOT) -> Objects:
    variables = {"CARGO_FEATURE_COLUMN": "", **variables}
    return probe().run_build_script("build-test", variables, target, tree)


def machine_code(objects: Objects) -> list[object]:
    assert objects.succeeded and not objects.warnings(), objects.output
    files = (
        objects.path(algorithm, variant)
        for variant in project.variants_of(HOST)
        for algorithm in objects.algorithms(variant)
    )
    return [disassembly.functions(file) for file in files]


def assert_right_answers(program: Program) -> None:
    assert program.check(["default", *program.info()["runs"]])


def assert_warns(warnings: list[str], *words: str) -> None:
    assert any(all(word in warning for word in words) for warning in warnings), (
        f"{words} not in {warnings}"
    )


def wrapper(compiler: str, script: str) -> dict[str, str]:
    """A compiler that runs `script` on its arguments first. An architecture stands for its gcc."""
    if compiler in project.ARCHITECTURES:
        compiler = project.gcc_for(compiler)
    path = project.empty_folder("build-test-compiler") / "compiler"
    path.write_text(f'#!/bin/bash\n{script}\nexec {compiler} "$@"\n')
    path.chmod(0o755)
    return {"CC": str(path)}


def adding(flags: str) -> str:
    return f'set -- "$@" {flags}'


def dropping(flag: str) -> str:
    return f'for word; do shift; [[ $word == {flag} ]] || set -- "$@" "$word"; done'


def rejecting(flag: str) -> str:
    return f'[[ " $* " != *" {flag} "* ]] || {{ echo "cc: error: no option {flag}" >&2; exit 1; }}'


def assert_falls_back(
    variables: Mapping[str, str], target: str, left: list[str], *words: str
) -> None:
    objects = build(variables, target)
    assert objects.succeeded and objects.built() == left, objects.output
    assert_warns(objects.warnings(), *words)
