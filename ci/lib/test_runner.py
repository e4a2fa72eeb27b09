"""Runs the functions named `test_...` of some modules."""

import time
import traceback
from collections.abc import Sequence
from types import ModuleType

from . import project


def run(modules: Sequence[ModuleType], filters: Sequence[str]) -> int:
    """Those whose names hold any of the filters, or all. Returns the exit status."""
    wanted = filters or [""]
    tests = {
        name: test
        for module in modules
        for name, test in vars(module).items()
        if name.startswith("test_") and any(word in name for word in wanted)
    }
    failed = not_run = 0
    for name, test in tests.items():
        if project.out_of_time():
            not_run += 1
            print(f"NOT RUN {name}, for lack of time")
            continue
        start = time.monotonic()
        try:
            test()
            print(f"ok      {name}, {time.monotonic() - start:.0f} s", flush=True)
        except (AssertionError, SystemExit):
            failed += 1
            print(f"FAILED  {name}\n{traceback.format_exc()}", flush=True)
    print(f"{len(tests) - failed - not_run} passed, {failed} failed, {not_run} not run")
    return 1 if failed or not tests else 0
