"""Prints what a run covered, and its failures by class."""

import textwrap
from collections import Counter, defaultdict

from .allowed import UNDECIDABLE, UNDETECTABLE
from .trial import Result, Results


def print_summary(histories: list[Results], *, every_failure: bool) -> int:
    """Returns the number of seeds that failed."""
    results = [result for history in histories for result in history.seeds]
    events = Counter(event for it in histories for event in set(it.history.events))
    _print_counts(f"Events, by how many of the {len(histories)} histories had each", events)
    remarks = Counter(result.remark for result in results if not result.failure)
    for title, allowances in (("Allowed exit 0", UNDETECTABLE), ("Allowed exit 2", UNDECIDABLE)):
        _print_counts(title, {it.name: remarks.pop(it.name, 0) for it in allowances})
    _print_counts("Agreement", remarks)
    if damaged := [it for it in histories if it.baseline.verdict.objection]:
        print("\nHistories whose target the oracle rejects without a fault:")
        for it in damaged:
            print(f"  seed {it.seeds[0].seed}: {it.baseline.verdict.objection}")
    classes: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.failure:
            classes[result.failure].append(result)
    for name, members in sorted(classes.items()):
        samples = " ".join(str(it.seed) for it in members[:8])
        print(f"\nFAILED {len(members)} × {name} (seeds {samples})")
        for member in members if every_failure else members[:1]:
            print(textwrap.indent(f"seed {member.seed}, {member.account}", "    "))
    failed = sum(map(len, classes.values()))
    print(f"\n{failed} of {len(results)} seeds failed.")
    return failed


def _print_counts(title: str, counts: dict[str, int]) -> None:
    print(f"\n{title}:")
    for name in sorted(counts, key=str.lower):
        print(f"{counts[name]:6}  {name}")
