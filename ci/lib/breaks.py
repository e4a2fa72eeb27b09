"""Decides whether CHANGELOG.md records a change to the interface."""

import re
from collections.abc import Iterable, Iterator

UPGRADE_STEP = "To upgrade"
_RUST_PATH = r"\bpagesum\w*(?:::\w+)+"


def item_of(line: str) -> str:
    """The name of the item that a line of a listing describes."""
    # Generic arguments would cut a path in two, as in `Column<'a, T>::new`.
    while (plain := re.sub(r"<[^<>]*>", "", line.replace("->", ""))) != line:
        line = plain
    # An implementation of a trait counts as a part of our type, or else of our trait.
    subjects = [line.split(" for ", 1)[-1], line] if line.startswith("impl") else [line]
    for pattern in (_RUST_PATH, r"\bpagesum[\w.]+(?=[(:]| field)|\bPAGESUM_\w+"):
        for subject in subjects:
            if found := re.search(pattern, subject):
                return found[0]
    return line


def new_upgrade_steps(changelog: str, released_changelog: str) -> list[str]:
    """The list items that give an upgrade step, and that the release did not have already."""

    def entries(text: str) -> list[str]:
        return [" ".join(entry.split()) for entry in re.split(r"^(?:- |#)", text, flags=re.M)]

    old = entries(released_changelog)
    return [entry for entry in entries(changelog) if UPGRADE_STEP in entry and entry not in old]


def unrecorded(lost: Iterable[str], current: Iterable[str], steps: Iterable[str]) -> Iterator[str]:
    """The lost lines whose item no upgrade step names in backquotes. A Rust item is named by at
    least the last two parts of its path. A type or module that is gone stands for its members."""
    named = {name for step in steps for name in re.findall(r"`([\w:.]+)[^`]*`", step)}
    remaining = {item_of(line) for line in current}
    # A `closed` line has the crate and the name, but not the modules between them.
    remaining |= {re.sub("::.*::", "::", item) for item in remaining}

    def is_named(item: str) -> bool:
        first, *rest = item.split("::")
        if not rest:
            return first in named
        endings = ["::".join([first, *rest][-2:]), *(rest if len(rest) == 1 else [])]
        return any(f"::{name}".endswith(f"::{end}") for name in named for end in endings)

    for line in lost:
        parts = item_of(line).split("::")
        parents = ("::".join(parts[:count]) for count in range(2, len(parts)))
        if not any(map(is_named, [item_of(line), *(it for it in parents if it not in remaining)])):
            yield line
