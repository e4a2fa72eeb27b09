"""The pagesum program that is measured."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import IO, Any

from lib import project


@cache
def pagesum() -> Path:
    """A release build of this checkout, unless the variable PAGESUM names another program."""
    if "PAGESUM" in os.environ:
        return Path(os.environ["PAGESUM"]).resolve()
    command = ["cargo", "build", "--quiet", "--release", "--package", "pagesum-cli"]
    project.run(
        [*command, "--target-dir", project.TARGET_DIR], project.given_settings(), project.ROOT
    )
    return project.TARGET_DIR / "release/pagesum"


def verify(path: str | Path, *flags: str, jobs: int = 2) -> project.Command:
    return [pagesum(), "verify", f"--jobs={jobs}", *flags, path]


def report_on(path: Path) -> dict[str, Any]:
    """The report on a sound target, which is left in the cache. All of it must be checked."""
    return dict(json.loads(project.run(verify(path, "--deep", "--buffered", "--json"))))


def peak_memory(
    command: project.Command, stdin: IO[bytes] | None = None, status: int = 0
) -> tuple[int, str]:
    """The greatest resident size of a command in bytes, according to GNU time, and its output."""
    result = subprocess.run(
        ["time", "-qf%M", *command], stdin=stdin, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return int(result.stderr.split()[-1]) * 1024, result.stdout


def run_parts(parts: Mapping[str, Callable[[], None]], usage: str | None) -> None:
    """Runs the parts that the command line names, or all of them."""
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"{usage}\nThe parts: {', '.join(parts)}")
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
