"""Draws one fault from all the files and directories of a target, and plants it."""

import io
import os
import re
import shutil
import tarfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

from .files import PAGE_SIZE, links, position, read_decompressed, replace, walk, write_compressed
from .oracle import Relation, Verdict
from .target import Part, Target

RELATION_FILE = re.compile(
    r"((?:global|base/\d+|pg_tblspc/\d+/\d+)/)(INCREMENTAL\.)?(\d+)(_fsm|_vm|_init)?"
)
# The chance of each group of names. A uniform draw would nearly always hit a catalog.
GROUPS = {
    "relation": 8,
    "needed WAL": 3,
    "other WAL": 1,
    "other file": 6,
    "directory": 3,
    "archive": 2,
}


@dataclass(frozen=True)
class Entry:
    """A file, a link or a directory, which may be a member of an archive."""

    # None for the WAL archive.
    part: Part | None
    # The path in the target, and the member's name if that path is an archive.
    path: str
    member: str | None
    # The path in a data directory, without the version directory of a tablespace.
    name: str
    # None for a directory. A link is like an empty file.
    size: int | None

    def read(self, root: Path) -> bytes:
        if self.member is None:
            return (root / self.path).read_bytes()
        content = read_decompressed(root / self.path)
        start = next(it for it in _members(content) if it.name == self.member).offset_data
        return content[start : start + (self.size or 0)]


@dataclass(frozen=True)
class Fault:
    entry: Entry
    # What such names have in common, such as "user btree" or "pg_xact/N".
    kind: str
    # "deleted", "emptied", "cut", "cut at a page" or "flipped".
    action: str
    # The new length, or the byte that has one bit flipped.
    offset: int = 0
    bit: int = 0

    def __str__(self) -> str:
        where = self.entry.path + (f", member {self.entry.member}" if self.entry.member else "")
        detail = {"flipped": f", bit {self.bit} of byte {self.offset} of {self.entry.size}"}
        cut = f", from {self.entry.size} bytes to {self.offset}" * self.action.startswith("cut")
        return f"{where} ({self.kind}) {self.action}{detail.get(self.action, cut)}"

    def alter(self, content: bytes) -> bytes:
        if self.action != "flipped":
            return content[: self.offset]
        flipped = bytes([content[self.offset] ^ 1 << self.bit])
        return content[: self.offset] + flipped + content[self.offset + 1 :]


def list_entries(target: Target, root: Path) -> list[Entry]:
    """Everything that pagesum is given."""
    entries = []
    for part in target.given_parts:
        data = root / part.name / "data"
        found = _on_disk(part, root, data, "")
        for oid, location in links(data).items():
            if not os.path.isdir(location):
                continue
            found.append(
                Entry(part, os.path.relpath(location, root), None, f"pg_tblspc/{oid}", None)
            )
            found += _on_disk(part, root, Path(location), f"pg_tblspc/{oid}/")
        entries += found
        for archive in (it for it in found if part.is_tar and ".tar" in it.name):
            stem = archive.name.split(".")[0]
            prefix = {"base": "", "pg_wal": "pg_wal/"}.get(stem, f"pg_tblspc/{stem}/")
            for member in _members(read_decompressed(root / archive.path)):
                if member.name != ".":
                    name = _plain_name(prefix + member.name.removeprefix("./"))
                    size = None if member.isdir() else member.size
                    entries.append(Entry(part, archive.path, member.name, name, size))
    if target.gives_archive:
        entries += _on_disk(None, root, root / "archive", "archive/")
    return entries


def relation_of(entry: Entry, relations: dict[str, Relation]) -> Relation | None:
    match = RELATION_FILE.fullmatch(entry.name)
    return relations.get(match[1] + match[3]) if match else None


def draw_fault(rng: Random, entries: list[Entry], sound: Verdict, root: Path) -> Fault:
    """Draws a group, then a kind of name in it, then an entry of that kind, and then the action."""
    groups: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        group, kind = _classify(entry, sound)
        groups[group][kind].append(entry)
    kinds = groups[rng.choices(sorted(groups), [GROUPS[it] for it in sorted(groups)])[0]]
    kind = rng.choice(sorted(kinds))
    entry = rng.choice(kinds[kind])
    if entry.size is None:
        has_content = any(it.name.startswith(f"{entry.name}/") for it in entries)
        return Fault(entry, kind, rng.choice(["deleted", "emptied"][: 1 + has_content]))
    actions = ["deleted", *["emptied", "flipped", "flipped"] * (entry.size > 0)]
    actions += ["cut"] * (entry.size > 1) + ["cut at a page"] * 2 * (entry.size > PAGE_SIZE)
    match action := rng.choice(actions):
        case "cut":
            return Fault(entry, kind, action, rng.randrange(1, entry.size))
        case "cut at a page":
            return Fault(entry, kind, action, rng.randrange(PAGE_SIZE, entry.size, PAGE_SIZE))
        case "flipped":
            # Many files end in unused zeros, where a flip would test little.
            used = len(entry.read(root).rstrip(b"\0")) if rng.random() < 0.85 else 0
            return Fault(entry, kind, action, rng.randrange(used or entry.size), rng.randrange(8))
    return Fault(entry, kind, action)


def plant(fault: Fault, root: Path) -> None:
    """It never writes to an existing file, so `root` may share its files with another tree."""
    path = root / fault.entry.path
    if fault.entry.member is not None:
        write_compressed(path, _alter_archive(fault, read_decompressed(path)))
    elif fault.entry.size is None:
        shutil.rmtree(path)
        if fault.action == "emptied":
            path.mkdir(mode=0o700)
    elif fault.action == "deleted":
        path.unlink()
    else:
        replace(path, fault.alter(path.read_bytes()))


def _on_disk(part: Part | None, root: Path, top: Path, prefix: str) -> list[Entry]:
    entries = []
    for it in walk(top):
        size = 0 if it.is_symlink() else None if it.is_dir() else it.stat().st_size
        name = _plain_name(prefix + it.path.removeprefix(f"{top}{os.sep}"))
        entries.append(Entry(part, it.path.removeprefix(f"{root}{os.sep}"), None, name, size))
    return entries


def _plain_name(name: str) -> str:
    return re.sub(r"PG_\d+_\d+/", "", name)


def _members(content: bytes) -> list[tarfile.TarInfo]:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        return archive.getmembers()


def _classify(entry: Entry, sound: Verdict) -> tuple[str, str]:
    relation = relation_of(entry, sound.relations)
    if entry.size is not None and (match := RELATION_FILE.fullmatch(entry.name)):
        if match[4]:
            kind = f"{match[4][1:]} fork"
        elif relation:
            owner = "catalog" if relation.is_catalog else "user"
            owner = "unlogged" if relation.is_unlogged else owner
            kind = f"{'indexed ' * relation.has_index_of_rows}{owner} {relation.kind}"
        else:
            kind = "dropped relation"
        return "relation", "incremental " * bool(match[2]) + kind
    kind = re.sub(r"(?<![A-Za-z])[0-9A-F]+(?![A-Za-z])", "N", entry.name)
    if entry.size is None:
        return "directory", f"{kind}/"
    if entry.member is None and ".tar" in entry.name:
        return "archive", kind
    if re.fullmatch(r"(pg_wal|archive)/N(\.gz|\.lz4|\.zst)?", kind):
        first, last = sound.wal_range
        is_needed = first <= position(Path(entry.name).name) <= last
        return ("needed WAL", f"needed {kind}") if is_needed else ("other WAL", kind)
    return "other WAL" if kind.endswith(".history") else "other file", kind


def _alter_archive(fault: Fault, content: bytes) -> bytes:
    """The archive stays well formed, as if the member had been like this when it was written."""
    name, pieces, kept_from = fault.entry.member, [], 0
    for member in _members(content):
        is_below = member.name.startswith(f"{name}/")
        if not is_below and member.name != name:
            continue
        if not is_below and member.isdir() and fault.action == "emptied":
            continue
        end = member.offset_data + member.size
        pieces.append(content[kept_from : member.offset])
        kept_from = end + -end % tarfile.BLOCKSIZE
        if not is_below and fault.action != "deleted":
            body = fault.alter(content[member.offset_data : end])
            member.size = len(body)
            padding = bytes(-len(body) % tarfile.BLOCKSIZE)
            pieces += [member.tobuf(tarfile.USTAR_FORMAT), body, padding]
    return b"".join([*pieces, content[kept_from:]])
