"""What a history ends in, and what is known about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .contents import Contents

Kind = Literal["stopped", "crashed", "standby", "recovery", "rewound", "backup", "chain"]


@dataclass(frozen=True)
class Part:
    """A cluster or one backup: a directory with `data`, and linked tablespaces in `spaces`."""

    name: str
    # Whether `data` holds archives.
    is_tar: bool = False
    # The algorithm of the manifest's checksums, which may be "NONE". A manifest that a restored
    # cluster has kept does not count.
    manifest: str | None = None
    # Where the server had each linked tablespace, by OID, as `tablespace_map` records it.
    locations: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    """The parts lie side by side in one directory, with the WAL archive in `archive`."""

    kind: Kind
    major: int
    checksums: bool
    # Several parts are an incremental chain, oldest first.
    parts: list[Part]
    # A server must find one of these. There are several if recovery may end at several points.
    acceptable: list[Contents]
    # Whether pagesum is given the archive, and the suffix of its compressed segments.
    gives_archive: bool = False
    archive_suffix: str = ""
    # Whether this is a backup that was taken without its WAL.
    omits_wal: bool = False
    # How many of the first parts are kept from pagesum.
    withheld_parts: int = 0

    @property
    def given_parts(self) -> list[Part]:
        return self.parts[self.withheld_parts :]

    def arguments(self, root: Path) -> list[str]:
        """Those of `pagesum verify`."""
        flags = [] if self.checksums else ["--headers-only"]
        flags += ["--wal-dir", str(root / "archive")] * self.gives_archive
        return flags + [str(root / part.name / "data") for part in self.given_parts]
