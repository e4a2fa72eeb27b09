"""Copies of directories that have tablespace links, and compressed files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .server import run

PAGE_SIZE = 8192
SEGMENT_NAME = re.compile(r"[0-9A-F]{24}")
# The program for each suffix. All of them take -1, -c and -d.
COMPRESSORS = {".gz": "gzip", ".lz4": "lz4", ".zst": "zstd"}


def walk(directory: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything below a directory, in the order of names. It does not follow links."""
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path)


def links(data: Path) -> dict[str, str]:
    """The location of each linked tablespace of a data directory, by its OID."""
    return {it.name: os.readlink(it) for it in data.glob("pg_tblspc/*") if it.is_symlink()}


def copy_tree(source: Path, copy: Path, *, share_files: bool = False) -> None:
    """The copy's links lead into the copy, so that a server on it cannot reach the source."""
    run(["cp", "-al" if share_files else "-a", source, copy])
    _redirect_links(source, copy)


def move_tree(source: Path, destination: Path) -> None:
    source.rename(destination)
    _redirect_links(source, destination)


def _redirect_links(old: Path, new: Path) -> None:
    for data in (new / "data", *new.glob("*/data")):
        for oid, location in links(data).items():
            (data / "pg_tblspc" / oid).unlink()
            (data / "pg_tblspc" / oid).symlink_to(new / Path(location).relative_to(old))


def read_decompressed(path: Path) -> bytes:
    program = COMPRESSORS.get(path.suffix)
    return run([program, "-dc", path]) if program else path.read_bytes()


def write_compressed(path: Path, content: bytes) -> None:
    """Compresses as the suffix says. It makes a new file, because the old one may be shared."""
    program = COMPRESSORS.get(path.suffix)
    replace(path, run([program, "-1", "-c"], content) if program else content)


def replace(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def segments(directory: Path) -> list[Path]:
    """The WAL segments in a directory, in the order of their positions and then their timelines."""
    found = (it for it in directory.glob("*") if SEGMENT_NAME.fullmatch(_without_compression(it)))
    return sorted(found, key=lambda it: (position(it.name), it.name))


def position(segment: str) -> str:
    """A segment's name without its timeline. These sort in the order of the WAL."""
    return segment[8:24]


def _without_compression(path: Path) -> str:
    return path.stem if path.suffix in COMPRESSORS else path.name
