"""Builds the probe with Cargo once, then other C objects for it by running build.rs alone."""

import re
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import project
from .project import HOST, ROOT, Variant


@dataclass(frozen=True)
class Objects:
    """One run of build.rs."""

    folder: Path
    succeeded: bool = True
    output: str = ""

    def path(self, source: str, variant: Variant) -> Path:
        return self.folder / f"{source}_{variant.name}.o"

    def built(self) -> list[str]:
        return re.findall(r'^cargo::rustc-cfg=pagesum_c="(\w+)"', self.output, re.MULTILINE)

    def warnings(self) -> list[str]:
        return re.findall(r"^cargo::warning=(.*)", self.output, re.MULTILINE)

    def flags(self, variant: Variant) -> list[str]:
        """As the compiler received them."""
        line = next(line for line in self.output.splitlines() if f'_{variant.name}.o"]' in line)
        return re.findall(r'"([^"]*)"', line)


class Probe:
    """benches/probe, as Cargo builds it in the release profile."""

    def __init__(
        self,
        name: str,
        environment: Mapping[str, str] | None = None,
        c_kernels: bool = True,
        tree: Path = ROOT,
    ) -> None:
        # With --target, RUSTFLAGS leave the build dependencies alone, so all builds share them.
        command = ["cargo", "build", "--release", "--target", project.triple(HOST)]
        command += ["--manifest-path", f"{tree}/benches/probe/Cargo.toml"]
        command += ["--target-dir", f"{project.TARGET_DIR}/probe"]
        command += [] if c_kernels else ["--no-default-features"]
        messages = project.cargo_messages(command, environment or {})

        # Copies, since the next build writes over them.
        self.folder = project.empty_folder(name)
        self.program, self._library = self.folder / "probe", self.folder / "probe.a"
        self._script = self.folder / "build-script"
        for message in messages:
            if not message.get("package_id", "").startswith("path+"):
                continue
            if message["reason"] == "build-script-executed":
                out = Path(message["out_dir"])
                log = (out.parent / "output").read_text() + (out.parent / "stderr").read_text()
                self.objects = Objects(shutil.copytree(out, self.folder / "out"), True, log)
                self.symbol_prefix: str = dict(message["env"])["PAGESUM_SYMBOL_PREFIX"]
                self._version = re.split("[#@]", message["package_id"])[-1]
            elif message["target"]["kind"] == ["custom-build"]:
                shutil.copy(message["filenames"][0], self._script)
            elif message["executable"]:
                shutil.copy(message["executable"], self.program)
            elif "staticlib" in message["target"]["kind"]:
                shutil.copy(
                    next(file for file in message["filenames"] if file.endswith(".a")),
                    self._library,
                )
        if c_kernels:
            # So that a relinked probe cannot fall back on the objects that it came with.
            # GNU ar loses the symbols of objects that embed a newer LLVM's bitcode.
            archiver = project.need("llvm-ar", "tools")
            members = project.run([archiver, "t", self._library]).split()
            ours = [member for member in members if member.startswith(project.SOURCES)]
            project.run([archiver, "d", self._library, *ours])

    def run_build_script(
        self,
        name: str,
        environment: Mapping[str, str] | None = None,
        target: str = "",
        tree: Path = ROOT,
    ) -> Objects:
        """Runs build.rs as Cargo would, which takes seconds where Cargo would compile Rust too."""
        target = target or project.triple(HOST)
        configuration = project.run(["rustc", "--print", "cfg", "--target", target])
        settings = re.findall(r'^(target_\w+)="(.*)"', configuration, re.MULTILINE)
        folder = project.empty_folder(name)
        variables = {f"CARGO_CFG_{key.upper()}": value for key, value in settings} | {
            "CARGO_FEATURE_NUMERIC": "1",
            "CARGO_PKG_VERSION": self._version,
            "DEBUG": "false",
            "HOST": project.triple(HOST),
            "NUM_JOBS": str(project.CORES),
            "OPT_LEVEL": "3",
            "OUT_DIR": str(folder),
            "TARGET": target,
        }
        result = project.attempt([self._script], variables | dict(environment or {}), tree)
        directives = re.findall(r"^cargo::(?:rustc-cfg|warning)=.*\n", result.stdout, re.MULTILINE)
        return Objects(folder, result.returncode == 0, "".join(directives) + result.stderr)

    def control(self, architecture: str) -> Objects:
        """The kernels compiled with the right flags, out of reach of build.rs and its table."""
        objects = Objects(project.empty_folder(f"control-{architecture}"))
        commands: list[project.Command] = []
        for variant in project.variants_of(architecture):
            command = [
                project.gcc_for(architecture),
                "-std=gnu11",
                "-fPIC",
                "-ffunction-sections",
                "-fdata-sections",
            ]
            command += [
                *project.BASELINES[architecture].split(),
                *variant.flags.split(),
                *project.REQUIRED_FLAGS,
            ]
            command += [
                f"-DKERNEL_PREFIX={self.symbol_prefix}{variant.name}_",
                f"-DKERNEL_IS_{variant.name.upper()}",
            ]
            command += [f"-DKERNEL_VECTOR_BYTES={variant.vector_bytes}", "-c"]
            for source in project.SOURCES:
                commands.append(
                    [*command, f"kernels/{source}.c", "-o", objects.path(source, variant)]
                )
        with ThreadPoolExecutor(project.CORES) as pool:
            list(pool.map(project.run, commands))
        return objects

    def link(self, objects: Objects) -> Path:
        """The probe, with these C objects in place of its own."""
        program = objects.folder / "probe"
        files = [
            objects.path(source, variant)
            for source in project.SOURCES
            for variant in project.variants_of(HOST)
        ]
        entry = "-Wl,--undefined=probe_main,--defsym=main=probe_main,--gc-sections,--strip-debug"
        project.run(
            ["gcc", entry, "-o", program, *files, self._library, "-lpthread", "-ldl", "-lm"]
        )
        return program


def copy_of_tree(name: str) -> Path:
    """A copy of the project, for a test to spoil."""
    tree = project.empty_folder(name)
    outputs = shutil.ignore_patterns(".git", "target", project.TARGET_DIR.name)
    # With new times, so that Cargo never takes an earlier copy's build for this one's.
    return shutil.copytree(
        ROOT, tree, ignore=outputs, copy_function=shutil.copy, dirs_exist_ok=True
    )


def probe_info(program: Path) -> dict[str, list[str]]:
    """What the library's API says: `chosen`, `runs`, `refused` and `warning`."""
    facts: dict[str, list[str]] = {"chosen": [], "runs": [], "refused": [], "warning": []}
    for line in project.run([program, "info"]).splitlines():
        key, value = line.split("\t", 1)
        facts[key].append(value)
    return facts


def probe_figures(output: str) -> dict[tuple[str, str], float]:
    """By kernel and workload."""
    rows = (line.split("\t") for line in output.splitlines())
    return {(kernel, workload): float(figure) for kernel, workload, figure in rows}
