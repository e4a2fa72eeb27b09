"""The public Rust API as one line per promise, from rustdoc's JSON."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from .project import ROOT, TARGET_DIR, run

FEATURES = "async,archive,zstd,postgres-types,sqlx,serde_json,num-traits,rust_decimal,bigdecimal"
AUTO_TRAITS = ("Send", "Sync")

Json = Any


def variant_of(value: Json) -> tuple[str, Json]:
    """Rust enums arrive as a bare name, or as an object with one key."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def path(value: Json) -> str:
    """Only the last name: how the source imports a type is no part of the interface."""
    name = value["path"].split("::")[-1]
    kind, inner = variant_of(value["args"] or "none")
    if kind == "parenthesized":
        return (
            f"{name}({', '.join(map(type_name, inner['inputs']))}) -> {type_name(inner['output'])}"
        )
    arguments = [type_name(a["type"]) for a in inner["args"] if "type" in a] if inner else []
    for constraint in inner["constraints"] if inner else []:
        kind, binding = variant_of(constraint["binding"])
        text = f" = {type_name(binding['type'])}" if kind == "equality" else f": {bounds(binding)}"
        arguments.append(constraint["name"] + text)
    return f"{name}<{', '.join(arguments)}>" if arguments else name


def bounds(values: Json) -> str:
    return " + ".join(path(v["trait_bound"]["trait"]) for v in values if "trait_bound" in v)


def type_name(value: Json) -> str:
    kind, inner = variant_of(value or {"tuple": []})
    match kind:
        case "primitive" | "generic":
            return str(inner)
        case "resolved_path":
            return path(inner)
        case "borrowed_ref":
            lifetime = "'static " if inner["lifetime"] == "'static" else ""
            return f"&{lifetime}{'mut ' if inner['is_mutable'] else ''}{type_name(inner['type'])}"
        case "slice":
            return f"[{type_name(inner)}]"
        case "array":
            return f"[{type_name(inner['type'])}; {inner['len']}]"
        case "tuple":
            return f"({', '.join(map(type_name, inner))})"
        case "impl_trait":
            return f"impl {bounds(inner)}"
        case "dyn_trait":
            return "dyn " + " + ".join(path(each["trait"]) for each in inner["traits"])
        case "qualified_path":
            return f"{type_name(inner['self_type'])}::{inner['name']}"
    raise ValueError(f"teach {__name__} this kind of type: {kind}")


def signature(function: Json) -> str:
    generics = function["generics"]
    typed = [(p["name"], p["kind"]["type"]) for p in generics["params"] if "type" in p["kind"]]
    limits = [
        f"{name}: {bounds(kind['bounds'])}"
        for name, kind in typed
        if kind["bounds"] and not kind["is_synthetic"]
    ]
    predicates = [
        p["bound_predicate"] for p in generics["where_predicates"] if "bound_predicate" in p
    ]
    limits += [f"{type_name(p['type'])}: {bounds(p['bounds'])}" for p in predicates]
    inputs = ", ".join(type_name(kind) for _, kind in function["sig"]["inputs"])
    where = f" where {', '.join(limits)}" if limits else ""
    return f"({inputs}) -> {type_name(function['sig']['output'])}{where}"


def describe(index: Json, identifier: int | None, parent: str, name: str = "") -> Iterator[str]:
    item = index.get(str(identifier))
    if item is None:
        return
    kind, inner = variant_of(item["inner"])
    full = "::".join(filter(None, [parent, name or item["name"]]))
    members: list[int] = []
    match kind:
        case "use":
            yield from describe(index, inner["id"], parent, inner["name"])
        case "module" | "trait":
            yield f"{kind} {full}"
            members = inner["items"]
        case "struct" | "enum" | "variant":
            shape, fields = variant_of(inner.get("kind", "enum"))
            members = inner.get("variants", []) + inner.get("impls", [])
            members += fields if shape == "tuple" else fields["fields"] if fields else []
            yield f"{kind} {full}"
            closed = None in members or (isinstance(fields, dict) and fields["has_stripped_fields"])
            bare_variant = kind == "variant" and shape == "plain"
            if not closed and not bare_variant and "non_exhaustive" not in str(item["attrs"]):
                yield f"exhaustive {full} with {len(members) - len(inner.get('impls', []))} members"
        case "impl" if inner["trait"] is None:
            members = inner["items"]
        case "impl" if not inner["blanket_impl"] and not inner["is_negative"]:
            trait = path(inner["trait"])
            if (trait in AUTO_TRAITS or not inner["is_synthetic"]) and trait not in (
                "StructuralPartialEq",
                "TrivialClone",
            ):
                yield f"impl {trait} for {type_name(inner['for'])} in {parent}"
        case "function":
            yield f"fn {full}{signature(inner)}"
            if inner["header"]["is_const"]:
                yield f"const fn {full}"
        case "struct_field":
            yield f"field {full}: {type_name(inner)}"
        case "constant" | "assoc_const" | "type_alias" | "static":
            yield f"{kind} {full}: {type_name(inner['type'])}"
        case "assoc_type" | "macro":
            yield f"{kind} {full}"
    for member in members:
        yield from describe(index, member, full)


def listing() -> list[str]:
    return [*of_package("pagesum", FEATURES), *of_package("pagesum-audit", "")]


def of_package(package: str, features: str) -> list[str]:
    # rustdoc's JSON is unstable, so the Rust that ci/lint installs writes it. Naming our crate
    # unlocks it without rebuilding any other.
    linted = (ROOT / "ci/linted-rust").read_text().strip()
    has_linted = shutil.which("rustup") and linted in run(["rustup", "toolchain", "list"])
    toolchain = {"RUSTUP_TOOLCHAIN": linted} if has_linted else {}
    name = package.replace("-", "_")
    subprocess.run(
        ["cargo", "rustdoc", "--quiet", "--package", package, "--lib", "--features", features]
        + ["--", "-Zunstable-options", "--output-format=json"],
        cwd=ROOT,
        env={**os.environ, **toolchain, "RUSTC_BOOTSTRAP": name},
        check=True,
    )
    crate = json.loads((TARGET_DIR / f"doc/{name}.json").read_text())
    return list(describe(crate["index"], crate["root"], ""))
