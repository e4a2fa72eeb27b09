"""Other copies of the project: an earlier revision, or one for a test to spoil."""

import re
import shutil
import sys
from pathlib import Path

from . import project
from .project import ROOT, TARGET_DIR

REVISIONS = TARGET_DIR / "ci/revisions"


def of_revision(revision: str) -> Path | None:
    """None if this clone does not have it."""
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options"]
    found = project.attempt([*command, f"{revision}^{{commit}}"])
    if found.returncode != 0:
        return None
    # Kept between runs, so that Cargo need not build it again.
    tree = REVISIONS / found.stdout.strip()
    if not tree.is_dir():
        unpacked = project.empty_folder("revision")
        archive = unpacked.with_suffix(".tar")
        project.run(["git", "archive", "--output", archive, found.stdout.strip()])
        project.run(["tar", "--extract", "--file", archive], folder=unpacked)
        tree.parent.mkdir(exist_ok=True)
        unpacked.rename(tree)
    return tree


def of_release() -> Path:
    return of_revision(project.RELEASE) or sys.exit(
        f"This clone lacks the release, commit {project.RELEASE}."
    )


def copy(name: str) -> Path:
    tree = project.empty_folder(name)
    outputs = shutil.ignore_patterns(".git", ".*_cache", "target", TARGET_DIR.name)
    # With new times, so that Cargo never takes an earlier copy's build for this one's.
    return shutil.copytree(
        ROOT, tree, ignore=outputs, copy_function=shutil.copy, dirs_exist_ok=True
    )


def spoil(file: Path, pattern: str, replacement: str) -> None:
    text, changes = re.subn(pattern, replacement, file.read_text(), flags=re.MULTILINE)
    if not changes:
        sys.exit(f"nothing in {file} matches `{pattern}` any more: update this script")
    file.write_text(text)


def without_barrier(name: str) -> Path:
    """A copy whose C checksum lets the compiler reorder `mix`. It runs no more instructions."""
    tree = copy(name)
    spoil(tree / "kernels/checksum.c", r"^ *__asm__.*\(side\).*\n", "")
    return tree
