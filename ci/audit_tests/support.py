"""Ways to build something, and to audit it."""

import functools
import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lib import project

HERE = Path(__file__).parent
STOCK = "-O2 -funroll-loops -ftree-vectorize"
AVX512 = "-march=x86-64-v4 -mprefer-vector-width=512"
_numbers = itertools.count()


@functools.cache
def folder() -> Path:
    made = project.empty_folder("audit" + os.environ.get("PYTEST_XDIST_WORKER", ""))
    # conda-forge's c.h asks for this header, and uses nothing from it.
    (made / "xlocale.h").touch()
    return made


@functools.cache
def program(profile: str = "dev") -> str:
    command = ["cargo", "build", "--quiet", "--package", "pagesum-cli", "--profile", profile]
    messages = project.cargo_messages(command, project.given_settings())
    return next(str(message["executable"]) for message in messages if message.get("executable"))


@functools.cache
def headers() -> str:
    pg_config = project.need(str(project.TOOLS / "pg18/bin/pg_config"), "postgres")
    return project.run([pg_config, "--includedir-server"]).strip()


@dataclass(frozen=True)
class Compiler:
    name: str
    architecture: str

    def __str__(self) -> str:
        return f"{self.name}-{self.architecture}"

    def command(self) -> list[str]:
        if self.name == "gcc":
            return [project.gcc_for(self.architecture)]
        return [project.need("clang", "tools"), f"--target={self.architecture}-linux-gnu"]

    def no_vectors(self) -> str:
        return "-fno-tree-vectorize" if self.name == "gcc" else "-fno-vectorize -fno-slp-vectorize"

    def build(self, flags: str, *inputs: str | Path) -> tuple[Path, str]:
        """The output, and what the compiler said. A plain name is of a file in this folder."""
        output = folder() / f"{next(_numbers)}.out"
        command = [
            *self.command(),
            "-fno-strict-aliasing",
            "-isystem",
            headers(),
            "-I",
            str(folder()),
        ]
        command += [*flags.split(), "-o", str(output), *(str(HERE / name) for name in inputs)]
        result = project.attempt(command)
        assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr}"
        return output, result.stderr

    def make(self, flags: str, *inputs: str | Path) -> Path:
        return self.build(flags, *inputs)[0]

    def object(self, flags: str, source: str) -> Path:
        made = self.make(f"-c {flags}", source)
        return made.rename(made.with_suffix(".o"))


COMPILERS = [Compiler(name, it) for it in project.ARCHITECTURES for name in ("gcc", "clang")]
X86_GCC = COMPILERS[0]


def stripped(path: Path, *options: str) -> Path:
    copy = folder() / f"{next(_numbers)}.stripped"
    project.run([project.need("llvm-strip", "tools"), *options, "-o", copy, path])
    return copy


def archive(*members: Path) -> Path:
    made = folder() / f"{next(_numbers)}.a"
    project.run([project.need("llvm-ar", "tools"), "rc", made, *members])
    return made


def audit(*arguments: str | Path) -> dict[str, Any]:
    result = project.attempt([program(), "audit", "--json", *arguments])
    assert result.returncode in (0, 1, 2), result.stderr
    report: dict[str, Any] = json.loads(result.stdout)
    assert report["exit_code"] == result.returncode
    return report


def widths(report: dict[str, Any]) -> list[tuple[str, int]]:
    return [(found["name"], found["vector_bits"]) for found in report["loops"]]
