"""Finds the Rust toolchains that `ci/install rust` provides, by rustup or from conda-forge."""

import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from . import project
from .project import ROOT, TOOLS

OLDEST_RUST = re.findall(
    r'^rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE
)[0]


def default() -> Path:
    """The folder that holds its cargo and rustc."""
    return Path(project.run(["rustc", "--print", "sysroot"]).strip()) / "bin"


def find_for_target(target: str) -> Path | None:
    """Only what `ci/install rust` could get."""
    folders = (default(), TOOLS / "rust-cross/bin")
    return next((it for it in folders if (it.parent / "lib/rustlib" / target).is_dir()), None)


def for_target(target: str) -> Path:
    return _find_or_install(lambda: find_for_target(target), f"Rust's library for {target}")


def is_newer_than_linted(toolchain: Path) -> bool:
    """A newer compiler has warnings that nobody has seen yet."""
    texts = (project.run([toolchain / "rustc", "--version"]), (ROOT / "ci/linted-rust").read_text())
    this, linted = (int(re.findall(r"1\.(\d+)", text)[0]) for text in texts)
    return this > linted


def oldest() -> Path:
    def find() -> Path | None:
        if (folder := TOOLS / f"rust-{OLDEST_RUST}/bin").is_dir():
            return folder
        if not shutil.which("rustup"):
            return None
        found = project.attempt(["rustup", "which", "--toolchain", OLDEST_RUST, "rustc"])
        return Path(found.stdout.strip()).parent if found.returncode == 0 else None

    return _find_or_install(find, f"Rust {OLDEST_RUST}")


def _find_or_install(find: Callable[[], Path | None], wanted: str) -> Path:
    if not find():
        project.run([ROOT / "ci/install", "rust"])
    return find() or sys.exit(f"{wanted} is missing: install it with rustup")
