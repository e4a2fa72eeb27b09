"""The only way for a check not to run: what it lacks must be listed in ci/unavailable.txt."""

import os
import re
import sys

from .project import ROOT

LISTED = dict(re.findall(r"^(\w+) +(.*)", (ROOT / "ci/unavailable.txt").read_text(), re.MULTILINE))


def report(name: str, consequence: str) -> None:
    """Says that this machine lacks `name`, or ends the script if the list does not allow that."""
    if name not in LISTED:
        sys.exit(f"{consequence}, and ci/unavailable.txt does not list `{name}`")
    line = f"UNAVAILABLE {name}: {consequence}"
    print(line, flush=True)
    # .ci/run and ci/full repeat these lines at their end.
    if log := os.environ.get("PAGESUM_UNAVAILABLE_LOG"):
        with open(log, "a") as file:
            print(line, file=file)
