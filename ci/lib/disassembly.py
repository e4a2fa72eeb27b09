"""Finds the inner loops of an object file, for x86-64 and aarch64."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import project

_BRANCH = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s.*?(0x[0-9a-f]+) <")
_LEAVES = re.compile(r"(retq?|jmpq?|br?)(\s|$)")
_X86_MULTIPLY = re.compile(r"(v?p(mul|madd)\w+|v?mulpd|vfn?m(add|sub)\d+pd)\s")
_X86_ADD = re.compile(r"v?(p(add|sub)[bwdq]|(add|sub)pd)\s")
_NEON_ADD = re.compile(r"([su](add|sub)[lw]2?|f?add|f?sub)\s+v\d+\.(2d|4s|8h)")
_NEON_MULTIPLY = re.compile(r"([su]?(mull|mlal|mlsl)2?|f?mul|f?mla|f?mls)\s+v\d+\.(2d|4s|8h)")


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: tuple[str, ...]

    def multiplies(self, vector_bytes: int) -> int:
        return self._count(_X86_MULTIPLY, _NEON_MULTIPLY, vector_bytes)

    def arithmetic(self, vector_bytes: int) -> int:
        """Its packed multiplies and adds of this width."""
        return self.multiplies(vector_bytes) + self._count(_X86_ADD, _NEON_ADD, vector_bytes)

    def _count(self, x86: re.Pattern[str], neon: re.Pattern[str], vector_bytes: int) -> int:
        widths = (
            register_bytes(text) if x86.match(text) else 16 if neon.match(text) else 0
            for text in self.instructions
        )
        return sum(width == vector_bytes for width in widths)


def register_bytes(instruction: str) -> int:
    """The width of its widest x86 vector register."""
    return max(
        (size for name, size in (("%xmm", 16), ("%ymm", 32), ("%zmm", 64)) if name in instruction),
        default=0,
    )


def functions(path: Path) -> dict[str, dict[int, str]]:
    """Each function's instructions by address. Names lose their prefix and gcc's suffixes."""
    command = [project.need("llvm-objdump", "tools"), "--disassemble", "--no-show-raw-insn"]
    listing = project.run([*command, "--mattr=+sha3", path])
    found: dict[str, dict[int, str]] = {}
    for line in listing.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            name = re.sub(
                r"^pagesum_\w+?_[0-9a-f]{8}_[a-z0-9]+_|\.(isra|constprop)\.\d+", "", heading[1]
            )
            body = found.setdefault(name, {})
        elif instruction := re.fullmatch(r"\s*([0-9a-f]+):\s+(.*?)(\s+(# |// ).*)?", line):
            body[int(instruction[1], 16)] = " ".join(instruction[2].split())
    return found


def inner_loops(path: Path) -> list[Loop]:
    """The stretches of straight code that end in a branch to their own start."""
    loops = []
    for function, body in functions(path).items():
        branches = ((_BRANCH.match(text), end) for end, text in body.items())
        spans = [
            (int(branch[1], 16), end)
            for branch, end in branches
            if branch and int(branch[1], 16) < end
        ]
        for start, end in spans:
            inside = tuple(text for address, text in body.items() if start <= address <= end)
            nests_another = any(
                start <= other_start and other_end < end for other_start, other_end in spans
            )
            if not nests_another and not any(_LEAVES.match(text) for text in inside[:-1]):
                loops.append(Loop(function, inside))
    return loops


def busiest_loops(path: Path, vector_bytes: int) -> dict[str, Loop]:
    """For each function, the loop with the most packed arithmetic of this width, if it has any."""
    loops = sorted(inner_loops(path), key=lambda loop: loop.arithmetic(vector_bytes))
    return {loop.function: loop for loop in loops if loop.arithmetic(vector_bytes)}
