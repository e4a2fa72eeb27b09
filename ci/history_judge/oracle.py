"""Restores a copy of a target, starts a real server on it, and reads everything."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from .contents import DATABASES, first_difference, read_contents, without_unlogged_rows
from .files import position
from .restore import restore, restore_command
from .server import Server
from .session import Refused, Session
from .target import Target
from .workload import INDEXED

RELATIONS = """
    SELECT pg_relation_filepath(c.oid), c.oid::regclass, c.oid < 16384, relisshared,
        CASE relkind WHEN 'i' THEN amname WHEN 'S' THEN 'sequence' ELSE 'table' END,
        relpersistence = 'u', indrelid::regclass, indisvalid AND indisready
    FROM pg_class c LEFT JOIN pg_am a ON a.oid = relam LEFT JOIN pg_index ON indexrelid = c.oid
    WHERE relkind IN ('r', 'm', 't', 'i', 'S') AND relpersistence <> 't' ORDER BY c.oid
"""
AMCHECK = (
    "CREATE FUNCTION public.check_btree(regclass, boolean) RETURNS void STRICT LANGUAGE C "
    "AS '$libdir/amcheck', 'bt_index_check'"
)
# For each other kind of index, a condition on its column that makes a scan visit all of it.
WHOLE_INDEX = {
    "hash": f"= ANY (ARRAY{list(range(50))})",
    "gist": "<@ box '(-1e6,-1e6),(1e6,1e6)'",
    "spgist": "<@ box '(-1e6,-1e6),(1e6,1e6)'",
    "gin": "&& ARRAY(SELECT generate_series(0, 1200))",
    "brin": ">= 0",
}
LACKS_WAL = re.compile("WAL ends before|could not (locate required checkpoint|find redo location)")


@dataclass(frozen=True)
class Relation:
    name: str
    # "table", "sequence", or the access method of an index.
    kind: str
    is_catalog: bool
    is_unlogged: bool
    # Whether it has an index other than GIN or BRIN, whose entries pagesum does not read.
    has_index_of_rows: bool


@dataclass
class Verdict:
    # Why the target was rejected, or None if it was accepted.
    objection: str | None = None
    started: bool = False
    # Where the last record that was replayed ends.
    redo_end: int = 0
    # The positions of the first and the last segment that the server needed.
    wal_range: tuple[str, str] = ("", "")
    # By the path of the main fork, without the version directory of a tablespace.
    relations: dict[str, Relation] = field(default_factory=dict)
    row_counts: dict[str, str] = field(default_factory=dict)

    @property
    def lacks_wal(self) -> bool:
        return bool(LACKS_WAL.search(self.objection or ""))


def consult(
    target: Target, root: Path, scratch: Path, *, with_archive: bool, like: Verdict | None = None
) -> Verdict:
    """Every table, catalogs included, must have as many rows as it has in the verdict `like`."""
    verdict, server = Verdict(), Server(scratch, target.major)
    try:
        restore(root, target.parts, server)
        _start(server, target, root / "archive" if with_archive else None)
        verdict.started = True
        _note_wal_range(server, verdict)
        found = read_contents(server)
        read_everything(server, verdict)
        known = target.acceptable
        if target.kind != "stopped":
            found, known = without_unlogged_rows(found), list(map(without_unlogged_rows, known))
        if found not in known:
            verdict.objection = first_difference(found, known[-1])
        elif like:
            verdict.objection = first_difference(verdict.row_counts, like.row_counts)
    except Refused as error:
        verdict.objection = str(error)
    finally:
        server.crash()
        shutil.rmtree(scratch, ignore_errors=True)
    return verdict


def _start(server: Server, target: Target, archive: Path | None) -> None:
    # Archive recovery replays what a standby would, and ends where a standby would wait for more.
    is_standby = (server.data / "standby.signal").exists()
    (server.data / "standby.signal").unlink(missing_ok=True)
    if is_standby or archive or target.kind == "rewound":
        (server.data / "recovery.signal").touch()
    settings = {"archive_mode": "off", "primary_conninfo": "", "restore_command": "false"}
    if archive:
        settings["restore_command"] = restore_command(archive, target.archive_suffix)
    if archive and target.kind != "rewound":
        # What the archive holds beyond the point of consistency is not part of the target.
        settings |= {"recovery_target": "immediate", "recovery_target_action": "promote"}
    server.launch(**settings)
    server.wait_for_writes()


def _note_wal_range(server: Server, verdict: Verdict) -> None:
    with server.connect() as session:
        verdict.redo_end = int(session.value("SELECT pg_last_wal_replay_lsn() - '0/0'") or 0)
        end = session.value("SELECT COALESCE(pg_last_wal_replay_lsn(), pg_current_wal_lsn())")
        start = [*re.findall(r"redo starts at (\w+/\w+)", server.log()), end][0]
        first, last = session.rows(f"SELECT pg_walfile_name('{start}'), pg_walfile_name('{end}')")[
            0
        ]
        verdict.wal_range = position(first), position(last)


def read_everything(server: Server, verdict: Verdict) -> None:
    with server.connect() as session:
        for name in session.column("SELECT gid FROM pg_prepared_xacts ORDER BY 1"):
            session.rows(f"COMMIT PREPARED '{name}'")
        session.rows("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
        databases = session.column(DATABASES)
    # The shared catalogs are read first, and only once.
    for database in sorted(databases, key=lambda name: name != "postgres"):
        with server.connect(database) as session:
            _read_database(session, database, verdict)
    server.sql("CHECKPOINT")


def _read_database(session: Session, database: str, verdict: Verdict) -> None:
    rows = [row for row in session.rows(RELATIONS) if database == "postgres" or row[3] == "f"]
    indexed = {row[6] for row in rows if row[4] not in ("gin", "brin")}
    for path, name, is_catalog, _, kind, is_unlogged, _, _ in rows:
        verdict.relations[re.sub(r"PG_\w+/", "", path)] = Relation(
            f"{database}.{name}", kind, is_catalog == "t", is_unlogged == "t", name in indexed
        )
    tables = [name for _, name, _, _, kind, *_ in rows if kind in ("table", "sequence")]
    # This reads every TOAST chunk too, because the TOAST tables are among the tables.
    counts = session.column("; ".join(f"SELECT count(*) FROM ONLY {name}" for name in tables))
    verdict.row_counts |= {
        f"rows of {database}.{name}": count for name, count in zip(tables, counts, strict=True)
    }
    session.rows(AMCHECK)
    session.rows("SET maintenance_work_mem = '1MB'")
    for _, name, is_catalog, _, kind, _, table, is_valid in rows:
        if is_valid == "t" and kind == "btree":
            # Finding every row of the table in the index costs too much for all the catalogs.
            session.rows(f"SELECT public.check_btree('{name}', {is_catalog == 'f'})")
        elif is_valid == "t" and kind in WHOLE_INDEX:
            _scan_index(session, name, f"{table} WHERE {INDEXED[kind]} {WHOLE_INDEX[kind]}")


def _scan_index(session: Session, index: str, selection: str) -> None:
    by_index, by_table = session.column(
        f"SET enable_seqscan = off; SELECT count(*) FROM {selection}; RESET enable_seqscan; "
        "SET enable_indexscan = off; SET enable_bitmapscan = off; "
        f"SELECT count(*) FROM {selection}; RESET enable_indexscan; RESET enable_bitmapscan"
    )
    if by_index != by_table:
        raise Refused(f"index {index} finds {by_index} rows, instead of {by_table}")
