"""Builds the probe with Cargo once, then other C objects for it by running build.rs alone."""

import fcntl
import hashlib
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import project, toolchains, trees
from .project import HOST, ROOT, TARGET_DIR, Variant

# The widest processors that qemu emulates for us.
EMULATED = {"x86_64": "Haswell", "aarch64": "max,sve=off,sme=off,pauth=off"}


@dataclass(frozen=True)
class Objects:
    """One run of build.rs."""

    folder: Path
    succeeded: bool = True
    output: str = ""
    # The algorithms that were not asked for.
    left_out: tuple[str, ...] = ()

    def algorithms(self, variant: Variant) -> list[str]:
        return [name for name in project.algorithms_of(variant) if name not in self.left_out]

    def path(self, algorithm: str, variant: Variant) -> Path:
        return self.folder / f"{algorithm}_{variant.name}.o"

    def contents(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.glob("*.o")}

    def built(self) -> list[str]:
        """The variants that have every algorithm."""
        rows = re.findall(r'^cargo::rustc-cfg=pagesum_c_(\w+)="(\w+)"', self.output, re.MULTILINE)
        return [
            variant.name
            for variant in project.VARIANTS
            if all((algorithm, variant.name) in rows for algorithm in self.algorithms(variant))
        ]

    def warnings(self) -> list[str]:
        return re.findall(r"^cargo::warning=(.*)", self.output, re.MULTILINE)

    def flags(self, variant: Variant) -> list[str]:
        """As build.rs passed them."""
        line = next(line for line in self.output.splitlines() if f'_{variant.name}.o"]' in line)
        return re.findall(r'"([^"]*)"', line)

    def flags_in_force(self, variant: Variant) -> str:
        """As `pagesum info` gives them."""
        report = (self.folder / "build_report.rs").read_text()
        return str(re.findall(rf'variant: "{variant.name}".*c_flags: "(.*?)"', report)[0])


@dataclass(frozen=True)
class Program:
    """A probe that can be run, if need be under an emulator."""

    path: Path
    architecture: str = HOST

    def command(self) -> list[str | Path]:
        foreign = self.architecture != HOST
        runner = project.emulator(self.architecture, EMULATED[self.architecture]) if foreign else []
        return [*runner, self.path]

    def info(self) -> dict[str, list[str]]:
        """What the library says: `chosen`, `runs`, `refused`, `flags` and `warning`. What the probe
        does: `case` and `traced`."""
        facts: dict[str, list[str]] = defaultdict(list)
        for line in project.run([*self.command(), "info"]).splitlines():
            key, value = line.split("\t", 1)
            facts[key].append(value)
        return facts

    def check(self, kernels: Sequence[str]) -> int:
        """Ends the script on a wrong answer. Returns the number of right ones."""
        return len(project.run([*self.command(), "check", *kernels]).splitlines())


def package_on(tree: Path, main: str, library: Path | None = None, c_kernels: bool = True) -> Path:
    """The folder of a package that depends on the pagesum in `tree`."""
    table = (tree / "kernels/variants.txt").read_text()
    # Every feature that has kernels.
    features = set(re.findall(r"^algorithm +\w+ +(?!always)(\S+)", table, re.MULTILINE))
    features |= {"c-kernels"} if c_kernels else set()
    manifest = '[workspace]\n[package]\nname = "probe"\nedition = "2024"\n[dependencies]\n'
    manifest += f"pagesum = {{ path = {json.dumps(str(tree))}, default-features = false, "
    manifest += f"features = {json.dumps(sorted(features))} }}\n"
    # The workloads that need an unreleased function cannot be built on an earlier revision.
    default = [] if tree.is_relative_to(trees.REVISIONS) else ["unreleased"]
    manifest += f"[features]\ndefault = {json.dumps(default)}\nunreleased = []\n"
    if library:
        # The static library lets us link other C objects in without compiling Rust again.
        manifest += (
            f'[lib]\npath = {json.dumps(str(library))}\ncrate-type = ["rlib", "staticlib"]\n'
        )
    package = (
        TARGET_DIR / "ci/packages" / hashlib.sha256((manifest + main).encode()).hexdigest()[:16]
    )
    if not (package / "src/main.rs").exists():
        (package / "src").mkdir(parents=True, exist_ok=True)
        (package / "Cargo.toml").write_text(manifest)
        (package / "src/main.rs").write_text(main)
    shutil.copy(tree / "Cargo.lock", package)
    return package


def build_on(
    tree: Path,
    main: str,
    library: Path | None = None,
    environment: Mapping[str, str] | None = None,
    c_kernels: bool = True,
    architecture: str = HOST,
) -> list[dict[str, Any]]:
    """Builds such a package, and returns Cargo's messages."""
    package = package_on(tree, main, library, c_kernels)
    target, variables = project.triple(architecture), dict(environment or {})
    cargo: str | Path = "cargo"
    if architecture != HOST:
        cargo, for_toolchain = toolchains.for_target(target)
        linker = f"CARGO_TARGET_{target.replace('-', '_').upper()}_LINKER"
        variables |= for_toolchain | {linker: project.gcc_for(architecture)}
    # With --target, RUSTFLAGS leave the build dependencies alone, so all builds share them.
    command = [
        cargo,
        "build",
        "--release",
        "--target",
        target,
        "--target-dir",
        TARGET_DIR / "probe",
    ]
    return project.cargo_messages([*command, "--manifest-path", package / "Cargo.toml"], variables)


class Probe:
    """This checkout's benches/kernels on the library in `tree`, in the release profile."""

    def __init__(
        self,
        name: str,
        environment: Mapping[str, str] | None = None,
        c_kernels: bool = True,
        tree: Path = ROOT,
        architecture: str = HOST,
    ) -> None:
        main = "fn main() { std::process::exit(probe::probe::probe_main()) }\n"
        library = ROOT / "benches/kernels/src/lib.rs"
        self.architecture = architecture
        # Every probe is built under one name, and scripts run side by side.
        TARGET_DIR.mkdir(parents=True, exist_ok=True)
        with (TARGET_DIR / "probe.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            messages = build_on(tree, main, library, environment, c_kernels, architecture)
            self._keep(name, messages)
            # Cargo does not notice a compiler, or a wrapper, that has changed under the same name.
            if c_kernels and any(
                m.get("fresh") and m["target"]["name"] == "pagesum" for m in messages
            ):
                anew = self.run_build_script(f"{name} anew", environment, tree=tree)
                if anew.contents() != self.objects.contents():
                    shutil.rmtree(self._run_by_cargo)
                    self._keep(name, build_on(tree, main, library, environment, True, architecture))

    def _keep(self, name: str, messages: list[dict[str, Any]]) -> None:
        """Copies what was built, since the next build writes over it."""
        self.folder = project.empty_folder(name)
        self.program = Program(self.folder / "probe", self.architecture)
        self._library, self._script = self.folder / "probe.a", self.folder / "build-script"
        for message in messages:
            if not message.get("package_id", "").startswith("path+"):
                continue
            if message["reason"] == "build-script-executed":
                out = Path(message["out_dir"])
                self._run_by_cargo = out.parent
                log = (out.parent / "output").read_text() + (out.parent / "stderr").read_text()
                self.objects = Objects(shutil.copytree(out, self.folder / "out"), True, log)
                self.symbol_prefix: str = dict(message["env"])["PAGESUM_SYMBOL_PREFIX"]
                self._version = re.split("[#@]", message["package_id"])[-1]
            elif message["target"]["kind"] == ["custom-build"]:
                shutil.copy(message["filenames"][0], self._script)
            elif message["executable"]:
                shutil.copy(message["executable"], self.program.path)
            elif "staticlib" in message["target"]["kind"]:
                archive = next(file for file in message["filenames"] if file.endswith(".a"))
                shutil.copy(archive, self._library)

    def run_build_script(
        self,
        name: str,
        environment: Mapping[str, str] | None = None,
        target: str = "",
        tree: Path = ROOT,
    ) -> Objects:
        """Runs build.rs as Cargo would, which takes seconds where Cargo would compile Rust too."""
        target = target or project.triple(self.architecture)
        settings: dict[str, list[str]] = defaultdict(list)
        configuration = project.run(["rustc", "--print", "cfg", "--target", target])
        for key, value in re.findall(r'^(target_\w+)="(.*)"', configuration, re.MULTILINE):
            settings[f"CARGO_CFG_{key.upper()}"].append(value)
        folder = project.empty_folder(name)
        variables = {key: ",".join(values) for key, values in settings.items()} | {
            "CARGO_FEATURE_COLUMN": "1",
            "CARGO_FEATURE_NUMERIC": "1",
            "CARGO_PKG_VERSION": self._version,
            "DEBUG": "false",
            "HOST": project.triple(HOST),
            "NUM_JOBS": str(project.CORES),
            "OPT_LEVEL": "3",
            "OUT_DIR": str(folder),
            "TARGET": target,
        }
        # An empty value takes a variable away.
        chosen = {
            key: value for key, value in (variables | dict(environment or {})).items() if value
        }
        result = project.attempt([self._script], chosen, tree)
        directives = re.findall(r"^cargo::(?:rustc-cfg|warning)=.*\n", result.stdout, re.MULTILINE)
        left_out = () if "CARGO_FEATURE_COLUMN" in chosen else ("column",)
        return Objects(
            folder, result.returncode == 0, "".join(directives) + result.stderr, left_out
        )

    def link(self, objects: Objects) -> Program:
        """The probe, with these C objects in place of its own, but for the algorithms left out."""
        # So that it cannot fall back on the objects that it came with.
        # GNU ar loses the symbols of objects that embed a newer LLVM's bitcode.
        archiver = project.need("llvm-ar", "tools")
        members = project.run([archiver, "t", self._library]).split()
        if ours := [member for member in members if member.startswith((*project.ALGORITHMS,))]:
            project.run([archiver, "d", self._library, *ours])

        program = objects.folder / "probe"
        entry = "-Wl,--undefined=probe_main,--defsym=main=probe_main,--gc-sections,--strip-debug"
        files: list[str | Path] = [*sorted(objects.folder.glob("*.o"))]
        files += [
            path for name in objects.left_out for path in self.objects.folder.glob(f"{name}_*.o")
        ]
        files += [self._library, "-lpthread", "-ldl", "-lm"]
        project.run([project.gcc_for(self.architecture), entry, "-o", program, *files])
        return Program(program, self.architecture)
