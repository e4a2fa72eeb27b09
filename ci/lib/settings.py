"""What the caller's CC, CFLAGS and RUSTFLAGS mean for each architecture that the gate builds."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import project
from .project import HOST


@dataclass(frozen=True)
class Settings:
    architecture: str
    # For Cargo and build.rs.
    variables: dict[str, str]
    compiler: list[str]
    # Given, but meant for the host alone.
    left_out: list[str]

    @staticmethod
    def of(architecture: str, given: Mapping[str, str]) -> "Settings":
        target = project.triple(architecture)
        suffixes = (f"_{target}", f"_{target.replace('-', '_')}")
        # In the order in which the cc crate looks.
        names = [f"CC{suffixes[0]}", f"CC{suffixes[1]}", "TARGET_CC", "CC"]
        variables = {name: value for name, value in given.items() if value.strip()}
        if architecture == HOST:
            names[2], left_out = "HOST_CC", []
        else:
            shared = ["CC"] if _compiles_for(target, variables.get("CC", "")) else []
            for_host = [
                name
                for name in variables
                if not name.endswith(suffixes)
                and not name.startswith(("TARGET_", "PAGESUM_"))
                and name not in shared
            ]
            left_out = [f"{name}={shlex.quote(variables.pop(name))}" for name in for_host]
        if not any(name in variables for name in names):
            variables["CC"] = "cc" if architecture == HOST else project.gcc_for(architecture)
        compiler = next(variables[name] for name in names if name in variables)
        # Strict mode would stop the build, and leave nothing to judge.
        variables["PAGESUM_STRICT"] = "0"
        return Settings(architecture, variables, _words(compiler), left_out)

    def describe(self) -> str:
        shown = [
            f"{name}={shlex.quote(value)}"
            for name, value in self.variables.items()
            if name != "PAGESUM_STRICT"
        ]
        text = f"{self.architecture}, with {' '.join(shown)}"
        if self.left_out:
            text += f"\nNot judged for {self.architecture}: {' '.join(self.left_out)}"
        return text

    def changes_rust_features(self) -> bool:
        flags = (value for name, value in self.variables.items() if name.endswith("RUSTFLAGS"))
        return any(re.search("target.(cpu|feature)", value) for value in flags)

    def control_compiler(self) -> list[str]:
        """The same compiler with no wrapper round it, if that is on the path."""
        version = _macros(self.compiler).get("__VERSION__")
        if not version:
            sys.exit(f"`{shlex.join(self.compiler)}` is no C compiler that runs here")
        is_clang = "__clang__" in _macros(self.compiler)
        plain = ["clang" if is_clang else project.gcc_for(self.architecture)]
        compiler = plain if _macros(plain).get("__VERSION__") == version else self.compiler
        program = Path(shutil.which(compiler[0]) or "")
        if compiler is not plain or not program.read_bytes().startswith(b"\x7fELF"):
            print(
                f"Not judged: what `{shlex.join(compiler)}` itself adds or drops, beyond the "
                "required flags. The control needs the same compiler on the path, with no wrapper."
            )
        foreign = is_clang and self.architecture != HOST
        return compiler + [f"--target={project.triple(self.architecture)}"] * foreign


def _words(compiler: str) -> list[str]:
    """As the cc crate reads it: a path may hold blanks."""
    return [compiler] if shutil.which(compiler) else compiler.split()


def _macros(compiler: Sequence[str]) -> dict[str, str]:
    if not compiler or not shutil.which(compiler[0]):
        return {}
    listing = project.attempt([*compiler, "-dM", "-E", "-x", "c", "/dev/null"]).stdout
    return dict(re.findall(r"^#define (\w+) (.*)", listing, re.MULTILINE))


def _compiles_for(target: str, compiler: str) -> bool:
    macros = _macros([*_words(compiler), f"--target={target}"])
    return f"__{target.split('-')[0]}__" in macros
