"""Runs the real .ci/run and ci/full on stand-ins for their steps, and makes each step fail."""

import os
import re
import shutil
import sys

import pytest

from lib import project, unavailable
from lib.project import ROOT

LISTS = (".ci/run", "ci/full")
STEPS = sorted(
    {
        step
        for name in LISTS
        for step in re.findall(
            r"\bstep (?:env \S+ )?([\w/-]+/[\w-]+|cargo)", (ROOT / name).read_text()
        )
    }
)
STAND_IN = '#!/bin/sh\necho "ran $0 $*"\ncase $0 in *"${FAILING:-nothing}") exit 3 ;; esac\n'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    for name in (*LISTS, "ci/lib/steps.sh", "ci/unavailable.txt", *STEPS):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        if name in STEPS:
            (tree / name).write_text(STAND_IN)
            (tree / name).chmod(0o755)
        else:
            shutil.copy(ROOT / name, tree / name)
    variables = {"PATH": f"{tree}:{os.environ['PATH']}", "PAGESUM_UNAVAILABLE_LOG": ""}
    return lambda script, failing="": project.attempt(
        [tree / script], variables | {"FAILING": failing}, tree
    )


def test_every_step_runs_and_the_exceptions_are_printed(run):
    result = run("ci/full")
    assert result.returncode == 0, result.stderr
    assert all(re.search(rf"^ran \S*{step} ", result.stdout, re.MULTILINE) for step in STEPS)
    output = run(".ci/run").stdout
    assert all(f"ran {step}" in output for step in ("ci/gate", "ci/build-tests", "ci/cross core"))
    assert all(reason in output for reason in unavailable.LISTED.values())


@pytest.mark.parametrize("step", STEPS)
def test_a_step_that_fails_makes_the_run_fail(run, step):
    result = run("ci/full", failing=step)
    assert result.returncode == 3
    assert "Every step passed" not in result.stdout.split(f"{step} ")[-1]


def test_only_what_is_listed_may_be_unavailable(monkeypatch, tmp_path):
    monkeypatch.setenv("PAGESUM_UNAVAILABLE_LOG", str(tmp_path / "log"))
    unavailable.report("avx512", "it did not run")
    with pytest.raises(SystemExit, match="does not list `avx2`"):
        unavailable.report("avx2", "it did not run")
    assert (tmp_path / "log").read_text() == "UNAVAILABLE avx512: it did not run\n"


def test_a_cross_job_fails_without_its_tools(tmp_path):
    result = project.attempt(
        [ROOT / "ci/cross", "oldest-rust"],
        {"PAGESUM_TOOLS": str(tmp_path), "RUSTUP_HOME": str(tmp_path)},
    )
    assert (result.returncode, "Failed: oldest-rust" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("filters", "status"),
    [([], 0), (["server"], 0), (["server", "gone"], 1), (["--skip", "gone"], 1), (["plain"], 1)],
)
def test_a_filter_that_selects_no_ignored_test_fails(tmp_path, filters, status):
    (tmp_path / "src").mkdir()
    (tmp_path / "Cargo.toml").write_text('[workspace]\n[package]\nname = "trial"\nedition = "2024"')
    (tmp_path / "src/lib.rs").write_text("#[test] fn plain() {} #[test] #[ignore] fn server() {}")
    project.run(["cargo", "generate-lockfile"], folder=tmp_path)
    command = [ROOT / "ci/lib/ignored-tests", "--lib", "--", *filters]
    assert project.attempt(command, folder=tmp_path).returncode == status


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def test_it(): pass", 0),
        ("def test_it(): pytest.skip('no tool')", 1),
        ("def test_it(): pytest.xfail('broken')", 1),
        ("pytest.importorskip('no_such_module')", 2),
    ],
)
def test_a_skipped_python_test_fails(tmp_path, source, status):
    shutil.copy(ROOT / "ci/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\n")
    (tmp_path / "test_other.py").write_text("def test_other(): pass\n")
    assert project.attempt([sys.executable, "-m", "pytest"], folder=tmp_path).returncode == status
