"""Clusters and backups that a real server writes, for the benchmarks of the full check."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data import cached

from lib import postgres
from lib.postgres import Cluster
from lib.timing import QUICK

ALGORITHMS = {"NONE": "No checksums", "CRC32C": "CRC-32C", "SHA256": "SHA-256"}
# At full size, some 650 MB in four tables.
ROWS = 5_000 if QUICK else 1_100_000
LZ4_TAR = ("-Ft", "-Xfetch", "--compress=client-lz4")


@contextmanager
def server(rows: int, small_tables: int, *settings: str) -> Iterator[Cluster]:
    """A running server with four large tables and that many empty ones."""
    with postgres.new_cluster() as cluster:
        cluster.configure("wal_keep_size = 2GB", "max_wal_size = 4GB", "autovacuum = off")
        cluster.configure("max_locks_per_transaction = 500", *settings)
        cluster.start()
        first = f"SELECT n, md5(n::text), repeat('customer ', 9) FROM generate_series(1, {rows}) n"
        for table in range(4):
            cluster.sql(f"CREATE TABLE t{table} AS {'TABLE t0' if table else first}")
        cluster.sql(
            f"DO $$ BEGIN FOR n IN 1..{small_tables} LOOP "
            "EXECUTE 'CREATE TABLE s' || n || '(n int)'; END LOOP; END $$"
        )
        cluster.sql("VACUUM FREEZE")
        yield cluster


@contextmanager
def server_with_databases(count: int) -> Iterator[Cluster]:
    """A running server with that many empty databases, including the three of initdb."""
    with postgres.new_cluster() as cluster:
        cluster.configure("autovacuum = off")
        cluster.start()
        statements = (f"-cCREATE DATABASE d{it} STRATEGY file_copy" for it in range(3, count))
        cluster.run("psql", "-Xq", "-vON_ERROR_STOP=1", *statements, "-cCHECKPOINT")
        yield cluster


def stop_and_move(cluster: Cluster, path: Path) -> None:
    cluster.run("pg_ctl", "stop", "--wait")
    cluster.data_dir.rename(path)


def back_up(cluster: Cluster, path: Path, *options: str) -> None:
    cluster.run("pg_basebackup", "-cfast", "--no-sync", *options, "-D", "backup")
    (cluster.root / "backup").rename(path)


def stopped_cluster() -> Path:
    """About 2 GB in four tables, which have visibility maps."""

    def make(path: Path) -> None:
        with server(ROWS * 3, 0, "wal_keep_size = 0", "max_wal_size = 256MB") as cluster:
            stop_and_move(cluster, path)

    return cached("stopped", make)


def stopped_with_databases(count: int) -> Path:
    def make(path: Path) -> None:
        with server_with_databases(count) as cluster:
            stop_and_move(cluster, path)

    return cached(f"databases-{count}", make)


def of_tables() -> Path:
    """A directory of backups of one cluster.

    It has a plain backup under the name of each algorithm, `lz4` as pg_basebackup compresses it,
    and `lz4-tool` as the lz4 program does with its defaults.
    """

    def make(root: Path) -> None:
        root.mkdir()
        with server(ROWS, 0) as cluster:
            for name in ALGORITHMS:
                back_up(cluster, root / name, f"--manifest-checksums={name}")
            back_up(cluster, root / "lz4", *LZ4_TAR)
            back_up(cluster, root / "lz4-tool", "-Ft", "-Xfetch")
        plain = root / "lz4-tool/base.tar"
        subprocess.run(["lz4", "-q", "--rm", plain, f"{plain}.lz4"], check=True)

    return cached("backups", make)


def lz4_tar(databases: int, rewritten: bool, manifest_inside: bool) -> Path:
    """A directory with base.tar.lz4, which contains the WAL.

    The manifest is either beside it with CRC-32C, or its last entry with SHA-256.
    """

    def make(path: Path) -> None:
        with server_with_databases(databases) as cluster:
            if rewritten:
                cluster.run("vacuumdb", "--all", "--full", "--quiet")
            if not manifest_inside:
                back_up(cluster, path, *LZ4_TAR)
                return
            path.mkdir()
            options = ["-cfast", *LZ4_TAR, "--manifest-checksums=SHA256", "-D-"]
            with (path / "base.tar.lz4").open("wb") as tar:
                subprocess.run(cluster.command("pg_basebackup", *options), stdout=tar, check=True)

    name = f"lz4-{databases}{'-rewritten' * rewritten}{'-inside' * manifest_inside}"
    return cached(name, make)
