"""The only cases in which pagesum may differ from the oracle. docs/deep.md names each of them."""

from collections.abc import Callable
from dataclasses import dataclass

from .case import Case


@dataclass(frozen=True)
class Allowance:
    name: str
    description: str
    applies: Callable[[Case], bool]


# Exit 0 is allowed although the oracle rejects the target, because no file could have shown the
# fault. None of these applies if a manifest would show it, or if the target was lost without it.
UNDETECTABLE = (
    Allowance(
        "configuration",
        "A configuration file, which has no checksum and may lie elsewhere, is altered or missing.",
        lambda case: case.hit(
            ("postgresql.conf", "postgresql.auto.conf", "pg_hba.conf", "pg_ident.conf")
        ),
    ),
    Allowance(
        "page_without_checksum",
        "A page is altered in a cluster without data checksums, and its header is still valid.",
        lambda case: (
            not case.target.checksums
            and case.hit(("base/", "global/", "pg_tblspc/"), "flipped")
            and case.hit_page
            and case.flipped_page_has_sane_header
        ),
    ),
    Allowance(
        "table_tail",
        "A table has lost whole pages at its end, and neither its visibility map nor an index "
        "refers to them. GIN and BRIN indexes do not count.",
        lambda case: case.lost_unmarked_tail and not case.has_index_of_rows,
    ),
    Allowance(
        "transaction_status",
        "A bit is altered in pg_xact or pg_multixact, whose pages have no checksum.",
        lambda case: case.hit(("pg_xact/", "pg_multixact/"), "flipped"),
    ),
    Allowance(
        "prepared_transaction",
        "The file of a prepared transaction is missing, so that the transaction seems aborted.",
        lambda case: (
            (case.hit("pg_twophase/", "deleted") or case.hit("pg_twophase", "emptied"))
            and case.verdict.started
        ),
    ),
    Allowance(
        "end_of_wal",
        "The last WAL segment is altered or missing after the point of consistency, and no data "
        "page is newer, so that the WAL seems to end there.",
        lambda case: (
            case.hit("pg_wal/0", "flipped", "deleted")
            and not case.hit_history_file
            and case.verdict.started
            and not case.has_later_segment
            and not case.has_page_after_end_of_redo
        ),
    ),
    Allowance(
        "backup_label",
        "backup_label is missing, so that the backup seems to be a crashed cluster that can start.",
        lambda case: case.hit("backup_label", "deleted") and case.verdict.started,
    ),
    Allowance(
        "tablespace_location",
        "A path in tablespace_map is altered to another possible path.",
        lambda case: case.hit("tablespace_map", "flipped") and case.tablespace_map_is_well_formed,
    ),
)

# Exit 2 is allowed, with or without a fault.
UNDECIDABLE = (
    Allowance(
        "needs_more_wal",
        "A standby or a recovery has not yet reached consistency, and lacks the WAL to reach it.",
        lambda case: (
            (case.target.kind in ("recovery", "rewound") and case.baseline.lacks_wal)
            or (case.target.kind == "rewound" and case.hit("pg_wal") and case.verdict.lacks_wal)
            or (case.target.kind == "recovery" and case.hit("archive/") and case.verdict.lacks_wal)
        ),
    ),
    Allowance(
        "wal_not_given",
        "A backup holds no WAL, or only a copy of pg_wal from before its end, and --wal-dir is not "
        "given.",
        lambda case: (
            case.target.kind in ("backup", "chain")
            and not case.target.gives_archive
            and (
                case.target.omits_wal
                or (case.hit("pg_wal") and case.has_no_wal)
                or (case.hit("pg_wal") and case.is_low_level_backup and case.verdict.lacks_wal)
            )
        ),
    ),
    Allowance(
        "wal_gap",
        "The last segment of a crashed primary's WAL breaks off, but has later records.",
        lambda case: (
            case.target.kind == "crashed"
            and case.hit("pg_wal/0", "flipped")
            and not case.hit_history_file
            and case.verdict.started
            and not case.has_later_segment
            and not case.has_page_after_end_of_redo
        ),
    ),
    Allowance(
        "earlier_backup_not_given",
        "An incremental backup is given without the backup that it depends on.",
        lambda case: case.target.withheld_parts > 0,
    ),
    Allowance(
        "empty_directory",
        "The only archive of a backup is missing, so that nothing shows that there was a backup.",
        lambda case: case.hit("base.tar", "deleted") and case.left_an_empty_directory,
    ),
)


def why_undetectable(case: Case) -> Allowance | None:
    # pg_basebackup --write-recovery-conf and administrators change this file after the backup.
    is_shown = case.manifest_shows_it and not case.hit("postgresql.auto.conf")
    if is_shown or case.is_incomplete or case.baseline.verdict.objection:
        return None
    return next((it for it in UNDETECTABLE if it.applies(case)), None)


def why_undecidable(case: Case) -> Allowance | None:
    return next((it for it in UNDECIDABLE if it.applies(case)), None)
