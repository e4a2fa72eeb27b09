"""The public Rust API of a tree, with every feature on, as one line per promise."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import project
from .project import TARGET_DIR, TOOLS

PACKAGES = ("pagesum", "pagesum-arrow", "pagesum-audit", "pagesum-backups")
REPR_C = "#[repr(C)] "


def listing(tree: Path, packages: Sequence[str] = PACKAGES) -> list[str]:
    lister = project.need(str(TOOLS / "cargo/bin/cargo-public-api"), "tools")
    lines: list[str] = []
    # A release may be older than one of the packages.
    lock = tree / "Cargo.lock"
    packages = [it for it in packages if not lock.exists() or f'"{it}"' in lock.read_text()]
    for file in _rustdoc_json(tree, packages):
        lines += project.run([lister, "--rustdoc-json", file, "--omit=blanket-impls"]).splitlines()
        lines += _closed_sets(json.loads(file.read_text()))
    # Giving a struct a fixed layout breaks nothing, though taking that away may.
    lines += [line.removeprefix(REPR_C) for line in lines if line.startswith(f"{REPR_C}pub struct")]
    # These two marker traits are the compiler's own, and stable Rust cannot name them.
    return [line for line in lines if "::Freeze " not in line and "::UnsafeUnpin " not in line]


def _rustdoc_json(tree: Path, packages: Sequence[str]) -> list[Path]:
    # The JSON output is unstable. A wrapper unlocks it for rustdoc alone, because some build
    # scripts watch RUSTC_BOOTSTRAP, and Cargo would then compile the dependencies again.
    folder = project.empty_folder("rustdoc")
    wrapper = folder / "rustdoc"
    wrapper.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n')
    wrapper.chmod(0o755)
    variables = {
        "RUSTDOC": str(wrapper),
        "RUSTDOCFLAGS": "-Zunstable-options --output-format=json --cap-lints=allow",
        "PAGESUM_STRICT": os.environ.get("PAGESUM_STRICT", "0"),
    }
    files = [TARGET_DIR / f"doc/{package.replace('-', '_')}.json" for package in packages]
    for file in files:
        file.unlink(missing_ok=True)
        # Cargo takes the HTML page as the sign that rustdoc need not run.
        shutil.rmtree(file.with_suffix(""), ignore_errors=True)
    command = ["cargo", "doc", "--lib", "--no-deps", "--all-features", f"--target-dir={TARGET_DIR}"]
    project.run([*command, *(f"--package={package}" for package in packages)], variables, tree)
    return files


def _closed_sets(crate: Any) -> Iterator[str]:
    """cargo-public-api shows a new member as a mere addition. It breaks a program that matches an
    exhaustive enum, builds a struct from its fields, or implements a trait. These lines change."""
    index = crate["index"]
    for identifier, item in index.items():
        (kind, inner), *_ = item["inner"].items()
        if identifier not in crate["paths"] or "non_exhaustive" in str(item["attrs"]):
            continue
        if kind == "enum":
            members = inner["variants"]
        elif kind == "trait":
            members = [it for it in inner["items"] if _is_required(index[str(it)])]
        elif kind in ("struct", "variant") and isinstance(inner["kind"], dict):
            (fields,) = inner["kind"].values()
            if isinstance(fields, dict):
                fields = [None] if fields["has_stripped_fields"] else fields["fields"]
            if None in fields:
                continue
            members = fields
        else:
            continue
        # The path is that of the definition, whose private modules are no part of the interface.
        crate_name, *path = crate["paths"][identifier]["path"]
        name = "::".join([crate_name, *path[-2 if kind == "variant" else -1 :]])
        names = sorted(index[str(member)]["name"] for member in members)
        yield f"closed {kind} {name} has exactly: {', '.join(names)}"


def _is_required(item: Any) -> bool:
    (kind, inner), *_ = item["inner"].items()
    return not inner[{"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[kind]]
