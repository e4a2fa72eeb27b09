"""Restates the C interface from capi's Rust source, as C that compiles only if the header agrees."""

import re
import sys
from pathlib import Path

ROOT: Path = Path(__file__).resolve().parents[2]
SCALARS: dict[str, str] = {
    "c_int": "int", "c_char": "char", "c_void": "void", "usize": "size_t", "u8": "uint8_t",
    "u16": "uint16_t", "u32": "uint32_t", "u64": "uint64_t", "i32": "int32_t", "i64": "int64_t",
    "f64": "double",
}  # fmt: skip
POINTERS: list[tuple[str, str]] = [
    (r"OutHandle<(.+)>", "{} **"),
    (r"(?:Out<|Option<&mut )(.+)>", "{} *"),
    (r"Option<Box<(.+)>>", "{} *"),
    (r"Option<&(.+)>", "const {} *"),
    (r"\*const (.+)", "const {} *"),
    (r"\*mut (.+)", "{} *"),
]


def c_type(rust: str) -> str:
    for pattern, template in POINTERS:
        if match := re.fullmatch(pattern, rust):
            return template.format(c_type(match[1]))
    return rust if rust.startswith("pagesum_") else SCALARS[rust]


def fields(text: str) -> list[tuple[str, str]]:
    return [(name, c_type(rust.strip())) for name, rust in re.findall(r"(\w+): ([^,]+)", text)]


def rust_source(tree: Path) -> str:
    return "".join(path.read_text() for path in sorted((tree / "capi/src").rglob("*.rs")))


def prototypes(tree: Path = ROOT) -> list[str]:
    found = re.findall(
        r'extern "C" fn (pagesum_\w+)\(([^)]*)\)(?: -> ([^{]+))? \{', rust_source(tree)
    )
    return [
        f"{c_type(result or 'c_void')} {name}({', '.join(c for _, c in fields(arguments)) or 'void'})"
        for name, arguments, result in found
    ]


def constants(tree: Path = ROOT) -> list[tuple[str, str]]:
    return re.findall(r"pub const (PAGESUM_\w+): \w+ = (-?\d+);", rust_source(tree))


def structs(tree: Path = ROOT) -> list[tuple[str, list[tuple[str, str]]]]:
    found = re.findall(r"#\[repr\(C\)\]\npub struct (\w+) \{([^}]*)\}", rust_source(tree))
    return [(name, fields(body)) for name, body in found]


def listing(tree: Path) -> list[str]:
    """One line per promise. A field's place is part of it, so fields can only be appended."""
    lines = prototypes(tree) + [f"{name} = {value}" for name, value in constants(tree)]
    for name, members in structs(tree):
        lines += [
            f"{name} field {place}: {c} {member}" for place, (member, c) in enumerate(members)
        ]
        # Without its size, the library would write past the end of an older caller's struct.
        if members[0][0] != "size":
            lines.append(f"{name} field count: {len(members)}")
    return lines


def main() -> None:
    header = (ROOT / "capi/include/pagesum.h").read_text()
    in_header = set(re.findall(r"^#define (PAGESUM_\w+) \(?-?\d", header, re.MULTILINE))
    in_header |= set(re.findall(r"^\w[^(\n]*?\b(pagesum_\w+)\(", header, re.MULTILINE))
    in_rust = {name for name, _ in constants()} | set(
        re.findall(r"(\w+)\(", " ".join(prototypes()))
    )
    if in_header != in_rust:
        sys.exit(f"in only one of pagesum.h and capi/src: {sorted(in_header ^ in_rust)}")

    print("#include <pagesum.h>")
    for prototype in prototypes():
        print(f"{prototype};")
    for name, value in constants():
        print(f'_Static_assert({name} == {value}, "{name}");')
    for name, members in structs():
        print(f"struct rust_{name} {{ {' '.join(f'{c} {member};' for member, c in members)} }};")
        print(f'_Static_assert(sizeof({name}) == sizeof(struct rust_{name}), "{name}");')
        for member, c in members:
            same_place = f"offsetof({name}, {member}) == offsetof(struct rust_{name}, {member})"
            same_type = f"_Generic((({name} *)0)->{member}, {c}: 1)"
            print(f'_Static_assert({same_place} && {same_type}, "{name}.{member}");')


if __name__ == "__main__":
    main()
