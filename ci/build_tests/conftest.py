"""Ways to run build.rs: alone, which takes a second or two, and under Cargo."""

import dataclasses
import itertools
import json
import shutil
from pathlib import Path

import pytest

from lib import project, toolchains, trees
from lib.builds import Probe, Program
from lib.project import HOST, ROOT, TARGET_DIR

from .support import NO_COMPILER, STRICT

NEW_ALGORITHM = Path(__file__).parent / "new_algorithm"


@pytest.fixture(scope="session")
def probe(worker_id):
    return Probe(f"build-test-probe-{worker_id}")


@pytest.fixture(scope="session")
def without_c(worker_id):
    """The probe without the feature `c-kernels`. It is unoptimized, to compile sooner."""
    variables = NO_COMPILER | STRICT | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}
    return Probe(f"build-test-without-c-{worker_id}", variables, c_kernels=False)


@pytest.fixture
def build(probe, worker_id):
    """Runs build.rs alone. It builds only the checksum, unless the variables ask for more."""
    numbers = itertools.count()

    def run(variables, target="", tree=ROOT):
        variables = {"CARGO_FEATURE_NUMERIC": "", "CARGO_FEATURE_COLUMN": ""} | variables
        name = f"build-test-{worker_id}-{next(numbers)}"
        objects = probe.run_build_script(name, variables, target, tree)
        left_out = tuple(
            algorithm
            for algorithm, rows in project.ALGORITHMS.items()
            if variables.get(f"CARGO_FEATURE_{rows.split()[1].upper()}") == ""
        )
        return dataclasses.replace(objects, left_out=left_out)

    return run


@pytest.fixture
def wrapper(tmp_path):
    """Makes a compiler that first runs a script on its arguments.

    An architecture stands for its gcc. Within a test, each wrapper replaces the one before.
    """

    def make(compiler, script):
        if compiler in project.ARCHITECTURES:
            compiler = project.gcc_for(compiler)
        path = tmp_path / "compiler"
        path.write_text(f'#!/bin/bash\n{script}\nexec {compiler} "$@"\n')
        path.chmod(0o755)
        return {"CC": str(path)}

    return make


@pytest.fixture
def tree(tmp_path):
    """A copy of the files that build.rs reads, for a test to change."""
    for directory in ("kernels", "build"):
        shutil.copytree(ROOT / directory, tmp_path / "tree" / directory)
    return tmp_path / "tree"


@pytest.fixture
def portable_tree(tree):
    """The same with only the portable variant, for checks that treat all variants alike."""
    trees.spoil(tree / "kernels/variants.txt", r"^variant +(?!portable)\w.*", "")
    return tree


@pytest.fixture(scope="session")
def consumer(worker_id):
    """Builds new_algorithm/main.rs with Cargo, on a copy of the library that has that algorithm.

    The copy has no other algorithm but the checksum, so it compiles in seconds.
    """
    tree = trees.copy(f"build-test-consumer-{worker_id}")
    shutil.copy(NEW_ALGORITHM / "double.c", tree / "kernels")
    shutil.copy(NEW_ALGORITHM / "double.rs", tree / "src/cpu")
    with (tree / "kernels/variants.txt").open("a") as table:
        table.write((NEW_ALGORITHM / "variants.txt").read_text())
    trees.spoil(tree / "src/cpu/mod.rs", r"^mod detect;", "mod detect;\npub mod double;")
    package, name = tree / "consumer", f"consumer-{worker_id}"
    package.mkdir()
    shutil.copy(tree / "Cargo.lock", package)
    (package / "Cargo.toml").write_text(
        f'[workspace]\n[package]\nname = "{name}"\nedition = "2024"\n'
        f'[[bin]]\nname = "{name}"\npath = {json.dumps(str(NEW_ALGORITHM / "main.rs"))}\n'
        '[dependencies]\npagesum = { path = "..", default-features = false, '
        'features = ["c-kernels"] }\n'
    )

    def make(variables, architecture=HOST):
        target, cargo = project.triple(architecture), "cargo"
        if architecture != HOST:
            cargo, for_toolchain = toolchains.for_target(target)
            linker = f"CARGO_TARGET_{target.replace('-', '_').upper()}_LINKER"
            variables = variables | for_toolchain | {linker: project.gcc_for(architecture)}
        # In the probe's directory, to share its build dependencies.
        command = [cargo, "build", "--release", f"--target={target}"]
        command += [f"--target-dir={TARGET_DIR / 'probe'}", f"--manifest-path={package}/Cargo.toml"]
        messages = project.cargo_messages(command, variables)
        path = next(message["executable"] for message in messages if message.get("executable"))
        return Program(Path(path), architecture)

    return make
