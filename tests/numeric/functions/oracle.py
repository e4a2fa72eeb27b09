"""The second oracle: exp, ln, log and power, correctly rounded, by Python's `decimal`.

Each line of input is `scale|operation|operand|...`, and each line of output the true value,
rounded half away from zero at that scale.
"""

import decimal
import sys
from decimal import Context, Decimal
from fractions import Fraction


def context(digits: int) -> Context:
    return Context(digits, decimal.ROUND_HALF_UP, decimal.MIN_EMIN, decimal.MAX_EMAX)


EXACT = context(decimal.MAX_PREC)
PRIME = 2**127 - 1


def ln(x: Decimal, digits: int) -> Decimal:
    """`decimal` works with as many digits as `x - 1` has zeros, where one term would do."""
    distance = EXACT.subtract(x, 1)
    if distance.adjusted() < -digits:
        return context(digits).plus(distance)
    return context(digits).ln(context(2 * digits + 2).plus(x))


def approximate(operation: str, operands: list[Decimal], digits: int) -> Decimal:
    """Right to `digits` significant digits."""
    digits += 15
    working = context(digits)
    match operation, operands:
        case "exp", [x]:
            return working.exp(working.plus(x))
        case "ln", [x]:
            return ln(x, digits)
        case "log10", [x]:
            return working.divide(ln(x, digits), ln(Decimal(10), digits))
        case "log", [base, x]:
            return working.divide(ln(x, digits), ln(base, digits))
        case "pow", [x, y] if y == 0:
            return Decimal(1)
        case "pow", [x, y] if x == 0 or (abs(y) <= 2**31 and y == y.to_integral_value()):
            return working.power(context(digits + 12).plus(x), y)
        case "pow", [x, y]:
            size = working.exp(working.multiply(ln(abs(x), digits), y))
            return -size if x < 0 and y % 2 != 0 else size
    raise ValueError(f"no such function: {operation}")


def is_exactly(operation: str, operands: list[Decimal], tie: Decimal) -> bool:
    if operation not in ("pow", "log"):
        return False
    base, exponent, value = (
        (*operands, tie) if operation == "pow" else (operands[0], tie, operands[1])
    )
    p, q = exponent.as_integer_ratio()
    a, b = Fraction(abs(base)), Fraction(abs(value))

    def residue(x: Fraction, power: int) -> int:
        return pow(x.numerator * pow(x.denominator, -1, PRIME), power, PRIME)

    # The residues spare us nearly all powers that are too long to compute.
    return residue(a, p) == residue(b, q) and a**p == b**q


def rounded(operation: str, operands: list[Decimal], scale: int) -> Decimal:
    unit = Decimal(1).scaleb(-scale)
    rough = approximate(operation, operands, 5)
    digits = rough.adjusted() + 2 + scale
    if rough == 0 or digits < 0:
        return Decimal(0).quantize(unit)
    extra = 20
    while True:
        value = approximate(operation, operands, digits + extra)
        error = unit.scaleb(-extra)
        low, high = (value - error).quantize(unit), (value + error).quantize(unit)
        if low == high:
            return low
        tie = (low + high) * Decimal("0.5")
        if is_exactly(operation, operands, tie):
            return tie.quantize(unit)
        extra = 2 * extra + digits


def main() -> None:
    decimal.setcontext(EXACT)
    for line in sys.stdin:
        scale, operation, *operands = line.strip().split("|")
        result = rounded(operation, [Decimal(operand) for operand in operands], int(scale))
        print(f"{result if result else abs(result):f}", flush=True)


if __name__ == "__main__":
    main()
