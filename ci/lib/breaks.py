"""Decides whether CHANGELOG.md records a change to the interface."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

UPGRADE_STEP = "To upgrade"
_RUST_PATH = r"\bpagesum\w*(?:::\w+)+"


def item_of(line: str) -> str:
    """The name of the item that a line of a listing describes."""
    # Generic arguments would cut a path in two, as in `Column<'a, T>::new`.
    while (plain := re.sub(r"<[^<>]*>", "", line.replace("->", ""))) != line:
        line = plain
    # An implementation of a trait counts as a part of our type, or else of our trait.
    subjects = [line.split(" for ", 1)[-1], line] if line.startswith("impl") else [line]
    for pattern in (_RUST_PATH, r"\bpagesum[\w./-]+(?=[(:]| field)|\bPAGESUM_\w+"):
        for subject in subjects:
            if found := re.search(pattern, subject):
                return found[0]
    return line


def recorded(changelog: str, released_changelog: str) -> list[str]:
    """The names in the `<!-- breaks: ... -->` comments of new entries that give an upgrade step.
    A mere mention of an item does not count, since upgrade steps also name what to use instead."""

    def entries(text: str) -> list[str]:
        return [" ".join(entry.split()) for entry in re.split(r"^(?:- |#)", text, flags=re.M)]

    old = entries(released_changelog)
    steps = [entry for entry in entries(changelog) if UPGRADE_STEP in entry and entry not in old]
    return " ".join(re.findall(r"<!-- breaks: (.*?) -->", " ".join(steps))).split()


def unrecorded(lost: Iterable[str], names: Sequence[str]) -> list[str]:
    """The lost lines that none of the names covers. `Type::*` covers all members of a type."""
    return [line for line in lost if not any(fnmatchcase(item_of(line), name) for name in names)]
