"""Prints a failing call of each function in pagesum.h that can fail, for last_error.c."""

import re
from pathlib import Path

# Every other function fails when all its arguments are zero or NULL.
ARGUMENTS: dict[str, str] = {"pagesum_numeric_factorial": "40000, &number"}

header: str = (Path(__file__).resolve().parents[1] / "include/pagesum.h").read_text()
for name, parameters in re.findall(r"^int (pagesum_\w+)\(([^)]*)\);", header, re.MULTILINE):
    zeros = ", ".join("0" for _ in parameters.split(","))
    print(f"EXPECT_OWN_MESSAGE({name}({ARGUMENTS.get(name, zeros)}) < 0);")
