"""Runs the program under test."""

import json
import subprocess


def verify(program, *arguments, environment=None):
    """Returns the exit status and the report."""
    command = [program, "verify", "--json", *arguments]
    result = subprocess.run(command, capture_output=True, env=environment, timeout=120)
    return result.returncode, json.loads(result.stdout)
