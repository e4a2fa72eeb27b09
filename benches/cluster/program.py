"""The pagesum program that is measured."""

import os
import subprocess
from functools import cache
from pathlib import Path
from typing import IO

from lib import project


@cache
def pagesum() -> Path:
    """A release build of this checkout, unless the variable PAGESUM names another program."""
    if "PAGESUM" in os.environ:
        return Path(os.environ["PAGESUM"]).resolve()
    build = ["cargo", "build", "--quiet", "--release", "--package", "pagesum-cli"]
    project.run(build, project.given_settings())
    return project.TARGET_DIR / "release/pagesum"


def peak_memory(
    command: project.Command, stdin: IO[bytes] | None = None, status: int = 0
) -> tuple[int, str]:
    """The greatest resident size of a command in bytes, according to GNU time, and its output."""
    result = subprocess.run(
        ["time", "-qf%M", *command], stdin=stdin, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return int(result.stderr.split()[-1]) * 1024, result.stdout
