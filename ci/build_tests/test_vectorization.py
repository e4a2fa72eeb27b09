"""The check that a kernel computes on vectors of the full width. llvm-objdump is the judge."""

import re
import subprocess
from pathlib import Path

import pytest

from lib import disassembly, project, trees

from .support import COMPILERS, NUMERIC, STRICT, X86, adding, assert_falls_back

INTEGERS = ["uint8_t", "int8_t", "uint16_t", "int16_t", "uint32_t", "int32_t", "uint64_t"]
FLOATS = ["float", "double"]
# Each is the body of a loop. `x` and `y` are elements, `k` is an argument, and `r` is returned.
FOR_ALL = {
    "add": "out[i] = x + y",
    "subtract": "out[i] = x - y",
    "multiply": "out[i] = x * y",
    "axpy": "out[i] += k * x",
    "negate": "out[i] = -x",
    "minimum": "out[i] = x < y ? x : y",
    "clamp": "out[i] = x < k ? k : x",
    "select": "out[i] = x == y ? k : 0",
    "sum": "r += x",
    "maximum": "r = x > r ? x : r",
    "count": "r += x > k",
    "iota": "out[i] = (int)i * k",
    "from_bytes": "out[i] = ((const uint8_t *)a)[i] * k",
    "copy": "out[i] = x",
    "fill": "out[i] = k",
    "zero": "out[i] = 0",
}
FOR_INTEGERS = {
    "xor": "out[i] = x ^ y",
    "and": "out[i] = x & k",
    "or": "out[i] |= x",
    "not": "out[i] = ~x",
    "parity": "r ^= x",
    "shift_left": "out[i] = x << 3",
    "shift_right": "out[i] = x >> 3",
    "absolute": "out[i] = x < 0 ? -x : x",
    "average": "out[i] = (x + y + 1) >> 1",
    "by_ten": "out[i] = x / 10",
    "bits": "out[i] = __builtin_popcount(x)",
    "to_double": "((double *)out)[i] = x",
    "to_float": "((float *)out)[i] = x",
}
FOR_FLOATS = {
    "divide": "out[i] = x / y",
    "root": "out[i] = BUILTIN(sqrt)(x)",
    "absolute": "out[i] = BUILTIN(fabs)(x)",
    "copy_sign": "out[i] = BUILTIN(copysign)(k, x)",
    "fused": "out[i] = BUILTIN(fma)(x, y, k)",
    "floor": "out[i] = BUILTIN(floor)(x)",
    "to_int": "((int32_t *)out)[i] = x",
    "to_unsigned": "((uint64_t *)out)[i] = x",
}
NO_VECTORS = {"gcc": "-fno-tree-vectorize", "clang": "-fno-vectorize -fno-slp-vectorize"}
# The instructions that only move, widen, narrow or rearrange data.
MOVES = re.compile(
    r"v?(p?(mov|maskmov|broadcast|shuf|unpck|perm|gather|scatter|align)|pack|insert|extract|pinsr"
    r"|pextr|ps[lr]ldq|p?blend(?!v))"
    r"|ld|st|mvni|fmov|dup|ins|[su]mov|zip|uzp|trn|ext|tb[lx]|xtn|rev|[su]shll2? .*#0$"
)
ON_ONE_FLOAT = re.compile(r"(?!v?p)\w+s[sd][lq]? |v?cvtt?s[sd]2")
CLEARS = re.compile(r"\w*(xor|cmpeq)\w* (%\w+), \2|vpternlog\w \$255,")


def source():
    text = "#include <stddef.h>\n#include <stdint.h>\n"
    text += "#define BUILTIN(x) _Generic(k, float: __builtin_##x##f, double: __builtin_##x)\n"
    for type_ in INTEGERS + FLOATS:
        for name, body in (FOR_ALL | (FOR_FLOATS if type_ in FLOATS else FOR_INTEGERS)).items():
            text += f"""{type_} {name}_{type_}({type_} *restrict out, const {type_} *restrict a,
                const {type_} *restrict b, {type_} k, size_t n) {{
                {type_} r = 0;
                for (size_t i = 0; i < n; i++) {{ {type_} x = a[i], y = b[i]; {body}; }}
                return r;
            }}\n"""
    return text


def functions_of(path):
    """Each function's instructions, as pairs of their bytes in hex and their text."""
    found = {}
    for line in project.run([project.need("llvm-objdump", "tools"), "-d", path]).splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            body = found.setdefault(heading[1], [])
        elif match := re.fullmatch(r" *[0-9a-f]+: ([0-9a-f ]+)\t(.*?)(\s+(# |// ).*)?", line):
            # Newer versions print an Arm instruction as one word.
            code = b"".join(bytes.fromhex(word)[::-1] for word in match[1].split())
            body.append((code.hex(), " ".join(match[2].split())))
    return found


def width_of(text):
    if re.search(r"\.(16b|8h|4s|2d)", text):
        return 16
    # A conversion that halves its elements names only the narrower register, if it reads memory.
    halves = re.match(r"vcvtt?(pd2u?dq|pd2ps|u?qq2ps)y? \S*\(", text)
    return disassembly.register_bytes(text) * (2 if halves else 1)


def computes(body, vector_bytes):
    return any(
        width_of(text) == vector_bytes
        for _, text in body
        if not (MOVES.match(text) or CLEARS.match(text) or ON_ONE_FLOAT.match(text))
    )


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Gives the names of the functions that build.rs would accept."""
    driver = tmp_path_factory.mktemp("driver") / "driver"
    main = Path(__file__).with_name("machine_code_driver.rs")
    project.run(["rustc", "--edition=2024", "-o", driver, main])

    def accepted(functions, architecture, vector_bytes):
        hexes = ("".join(code for code, _ in body) for body in functions.values())
        lines = "".join(f"{architecture} {vector_bytes} {code}\n" for code in hexes)
        output = subprocess.check_output([driver], input=lines, text=True).split()
        if architecture == "x86_64":
            assert list(map(int, output[1::2])) == [len(body) for body in functions.values()]
        verdicts = zip(functions, output[::2], strict=True)
        return {name for name, verdict in verdicts if verdict == "vectorized"}

    return accepted


@pytest.mark.parametrize(
    "variant", [it for it in project.VARIANTS[1:] if not it.only], ids=lambda variant: variant.name
)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_kind_of_loop(check, tmp_path, compiler, variant):
    architecture, width = variant.architecture, variant.vector_bytes
    command = [project.gcc_for(architecture)]
    if compiler == "clang":
        command = ["clang", f"--target={architecture}-linux-gnu"]
    command += ["-O2", "-ffreestanding", "-fPIC", "-fno-math-errno", "-fno-trapping-math"]
    command += ["-ffunction-sections", *variant.flags.split(), *["-mfma"] * (width > 16)]
    (tmp_path / "loops.c").write_text(source())

    def compiled(flags):
        project.run([*command, *flags.split(), "-c", "loops.c"], folder=tmp_path)
        return functions_of(tmp_path / "loops.o")

    scalar, vector = compiled(NO_VECTORS[compiler]), compiled("-ftree-vectorize")
    assert not check(scalar, architecture, width)
    # Scalar code computes in 128-bit registers too, so the listing alone does not tell.
    if variant.name == "sse42":
        assert any(computes(body, width) for body in scalar.values())
    expected = {
        name for name, body in vector.items() if body != scalar[name] and computes(body, width)
    }
    assert {"axpy_float", "xor_uint8_t", "absolute_double"} <= expected
    assert len(expected) > len(vector) / 2
    assert check(vector, architecture, width) == expected
    assert not check(vector, architecture, 2 * width)


@pytest.mark.parametrize("architecture", project.ARCHITECTURES)
def test_a_new_algorithm_may_use_any_vector_operation(build, wrapper, tree, architecture):
    (tree / "kernels/other.c").write_text(
        """#include "kernel.h"
        KERNEL(void, axpy)(float *restrict out, const float *restrict in, float k, size_t n)
        { for (size_t i = 0; i < n; i++) out[i] += k * in[i]; }
        KERNEL(void, xor)(uint8_t *restrict out, const uint8_t *restrict in, size_t n)
        { for (size_t i = 0; i < n; i++) out[i] ^= in[i]; }"""
    )
    rows = "algorithm other always\nvectorized axpy xor\n"
    trees.spoil(tree / "kernels/variants.txt", r"^algorithm(?s:.*)", rows)
    target = project.triple(architecture)
    objects = build(wrapper(architecture, "") | STRICT, target, tree)
    assert objects.succeeded, objects.output
    warnings = build(wrapper(architecture, adding("-fno-tree-vectorize")), target, tree).warnings()
    rejected = [warning for warning in warnings if "axpy was not vectorized" in warning]
    variants = [it for it in project.variants_of(architecture)[1:] if not it.only]
    assert len(rejected) == len(variants), warnings


def test_a_kernel_of_half_the_width_is_left_out(build, wrapper):
    objects = build(wrapper("x86_64", adding("-mprefer-vector-width=256")) | NUMERIC, X86)
    words = ("built without c-avx512", "not vectorized to 512 bits")
    assert_falls_back(objects, ["portable", "sse42", "avx2"], *words)


@pytest.mark.parametrize(
    ("architecture", "kernel", "left"),
    [("x86_64", "c-sse4.2", ["portable"]), ("aarch64", "c-neon", ["portable", "eor3"])],
)
def test_a_scalar_kernel_is_left_out(build, wrapper, architecture, kernel, left):
    deaf = wrapper(architecture, adding("-fno-tree-vectorize"))
    objects = build(deaf | NUMERIC, project.triple(architecture))
    assert_falls_back(objects, left, f"without {kernel}", "not vectorized to 128 bits")
