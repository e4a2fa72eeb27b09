"""Finds the Rust toolchains that `ci/install` provides, by rustup or from conda-forge."""

import re
import shutil
import sys
from pathlib import Path

from . import project
from .project import ROOT, TOOLS

OLDEST_RUST = re.findall(
    r'^rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE
)[0]


def default() -> Path:
    """The directory that holds its cargo and rustc."""
    return Path(project.run(["rustc", "--print", "sysroot"]).strip()) / "bin"


def has_library(toolchain: Path, target: str) -> bool:
    return (toolchain.parent / "lib/rustlib" / target).is_dir()


def for_target(target: str) -> tuple[Path, dict[str, str]]:
    """A cargo that builds for the target, and the variables that it needs for that."""
    toolchain = default() if has_library(default(), target) else TOOLS / "rust-cross/bin"
    if not toolchain.is_dir():
        sys.exit(f"Rust's library for {target} is missing: run `ci/install cross full`")
    variables = {"RUSTC": str(toolchain / "rustc")}
    if not has_library(toolchain, target):
        # conda-forge has the library's source, which Cargo can build for the target.
        variables |= {"RUSTC_BOOTSTRAP": "1", "CARGO_UNSTABLE_BUILD_STD": "std"}
    return toolchain / "cargo", variables


def oldest() -> tuple[Path, dict[str, str]]:
    """The cargo of the oldest Rust that we support, and its variables."""
    toolchain = TOOLS / f"rust-{OLDEST_RUST}/bin"
    if not toolchain.is_dir() and shutil.which("rustup"):
        found = project.attempt(["rustup", "which", "--toolchain", OLDEST_RUST, "rustc"])
        toolchain = Path(found.stdout.strip()).parent
    if not (toolchain / "rustc").is_file():
        sys.exit(f"Rust {OLDEST_RUST} is missing: run `ci/install full`")
    return toolchain / "cargo", {"RUSTC": str(toolchain / "rustc")}
