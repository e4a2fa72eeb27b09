"""One target with its fault, and the facts about it from which `allowed` decides."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .faults import RELATION_FILE, Entry, Fault, list_entries, relation_of
from .files import PAGE_SIZE, SEGMENT_NAME, position
from .oracle import Relation, Verdict
from .target import Target

PAGE_HEADER = struct.Struct("=IIHHHHHHI")
HEAP_BLOCKS_PER_MAP_BYTE = 4


@dataclass(frozen=True)
class Baseline:
    """What the oracle found without a fault."""

    # With everything that the history produced, whether or not pagesum is given it.
    verdict: Verdict
    # Whether recovery cannot become consistent with only the WAL that pagesum is given.
    lacks_wal: bool


@dataclass(frozen=True)
class Case:
    """Nothing here comes from pagesum, so that it cannot excuse itself."""

    target: Target
    baseline: Baseline
    fault: Fault | None
    # The target with the fault.
    root: Path
    consult_oracle: Callable[[], Verdict]

    @cached_property
    def verdict(self) -> Verdict:
        return self.consult_oracle()

    @cached_property
    def entries(self) -> list[Entry]:
        """What is left after the fault. An archive must not be the faulty file."""
        return list_entries(self.target, self.root)

    def hit(self, prefixes: str | tuple[str, ...], *actions: str) -> bool:
        """Whether the fault is one of these actions, or any, on a name that begins like this."""
        if not self.fault or (actions and self.fault.action not in actions):
            return False
        return self.fault.entry.name.startswith(prefixes)

    @property
    def hit_page(self) -> bool:
        """Whether the fault is in a page of a relation, and not in an incremental file's header."""
        match = RELATION_FILE.fullmatch(self.fault.entry.name) if self.fault else None
        return bool(self.fault and match and not (match[2] and self.fault.offset < PAGE_SIZE))

    @property
    def hit_history_file(self) -> bool:
        return bool(self.fault and self.fault.entry.name.endswith(".history"))

    @property
    def relation(self) -> Relation | None:
        """The relation whose main fork has the fault."""
        if not self.fault or self.fault.kind.endswith(" fork"):
            return None
        return relation_of(self.fault.entry, self.baseline.verdict.relations)

    @property
    def manifest_shows_it(self) -> bool:
        if not self.fault or not self.fault.entry.part or self.hit("pg_wal"):
            return False
        manifest = self.fault.entry.part.manifest
        return manifest is not None and (manifest != "NONE" or self.fault.action != "flipped")

    @property
    def is_incomplete(self) -> bool:
        """Whether pagesum is given less than a restore needs."""
        return self.baseline.lacks_wal or self.target.withheld_parts > 0

    @property
    def left_an_empty_directory(self) -> bool:
        return bool(self.fault and not any((self.root / self.fault.entry.path).parent.iterdir()))

    @property
    def has_no_wal(self) -> bool:
        """Whether the last part is left without any segment."""
        if self.hit("pg_wal.tar"):
            is_last = self.fault is not None and self.fault.entry.part == self.target.parts[-1]
            return is_last and self.hit("pg_wal.tar", "deleted")
        return not any(it.part == self.target.parts[-1] for it in self._segments)

    @property
    def is_low_level_backup(self) -> bool:
        """Its pg_wal, if any, is a plain copy, of which nothing says when it was made."""
        labels = (it for it in self.entries if it.name == "backup_label")
        return any(b"\nLABEL: low\n" in it.read(self.root) for it in labels)

    @property
    def flipped_page_has_sane_header(self) -> bool:
        """By the rules with which the server tests a page that it has read."""
        assert self.fault
        start = self.fault.offset - self.fault.offset % PAGE_SIZE
        content = self.fault.entry.read(self.root)
        _, _, _, flags, lower, upper, special, _, _ = PAGE_HEADER.unpack_from(content, start)
        return (
            flags < 8 and 0 < upper and lower <= upper <= special <= PAGE_SIZE and not special % 8
        )

    @property
    def lost_unmarked_tail(self) -> bool:
        """Whether a table has lost whole pages that no visibility map, manifest or WAL shows."""
        return (
            self.hit("", "emptied", "cut at a page")
            and self.relation is not None
            and self.relation.kind == "table"
            and not self.manifest_shows_it
            and self.verdict.started
            and not self._lost_block_is_all_visible
        )

    @property
    def has_index_of_rows(self) -> bool:
        return self.relation is not None and self.relation.has_index_of_rows

    @property
    def tablespace_map_is_well_formed(self) -> bool:
        """Whether it still gives an absolute path for each linked tablespace."""
        assert self.fault and self.fault.entry.part
        lines = (rb"%b /[^\0\r\n\\]*\n" % it.encode() for it in self.fault.entry.part.locations)
        return bool(re.fullmatch(b"(%b)+" % b"|".join(lines), self.fault.entry.read(self.root)))

    @property
    def _lost_block_is_all_visible(self) -> bool:
        assert self.fault
        entry = self.fault.entry
        maps = [it for it in self.entries if (it.part, it.name) == (entry.part, f"{entry.name}_vm")]
        bits = maps[0].read(self.root)[PAGE_HEADER.size : PAGE_SIZE] if maps else b""
        first_lost = self.fault.offset // PAGE_SIZE
        return int.from_bytes(bits, "little") >> first_lost * 8 // HEAP_BLOCKS_PER_MAP_BYTE != 0

    @property
    def has_later_segment(self) -> bool:
        """Whether a segment after the faulty one has been written, and not merely recycled."""
        assert self.fault
        faulty = position(Path(self.fault.entry.name).name)
        for entry in self._segments:
            name = position(Path(entry.name).name)
            if name > faulty and entry.size:
                (address,) = struct.unpack_from("=Q", entry.read(self.root), 8)
                if address == (int(name[:8], 16) << 32) + int(name[8:], 16) * entry.size:
                    return True
        return False

    @property
    def has_page_after_end_of_redo(self) -> bool:
        """A page is written only after its WAL is, so such a page proves that WAL is lost."""
        newest = 0
        for entry in self.entries:
            if entry.size and entry.member is None and RELATION_FILE.fullmatch(entry.name):
                content = entry.read(self.root)
                for start in range(0, len(content) - PAGE_SIZE + 1, PAGE_SIZE):
                    high, low = struct.unpack_from("=II", content, start)
                    newest = max(newest, high << 32 | low)
        return newest > self.verdict.redo_end

    @property
    def _segments(self) -> list[Entry]:
        in_pg_wal = (it for it in self.entries if it.name.startswith("pg_wal/"))
        return [it for it in in_pg_wal if SEGMENT_NAME.fullmatch(it.name.removeprefix("pg_wal/"))]
