"""The clusters and archives that the benchmarks read. They are made once, and kept."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from lib import postgres
from lib.timing import QUICK

CACHE = Path(tempfile.gettempdir()) / f"pagesum-bench-cluster{'-quick' if QUICK else ''}"
# About 0.55 GB.
ROWS = 20_000 if QUICK else 3_700_000
MANY_FILES = 1_000 if QUICK else 200_000
FINDINGS = 1_000 if QUICK else 60_000
# For lz4, linked blocks of 256 KiB without a checksum, in the manner of pg_basebackup.
COMPRESSORS = {
    "gzip": ["gzip", "-1"],
    "lz4": ["lz4", "-q", "-B5", "-BD", "--no-frame-crc"],
    "zstd": ["zstd", "-q"],
}


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Makes something under another name first, so that an interrupted run leaves no half."""
    path, draft = CACHE / name, CACHE / "draft" / name
    if not path.exists():
        shutil.rmtree(draft.parent, ignore_errors=True)
        draft.parent.mkdir(parents=True)
        make(draft)
        draft.rename(path)
        os.sync()
    return path


def make_cluster(path: Path, copies: int) -> None:
    # Numbers, digests and repeated text, which compress about as well as real tables do.
    statements = [
        "CREATE UNLOGGED TABLE seed AS SELECT n, n * 7919::bigint % 1000 AS amount, "
        "md5(n::text) AS digest, repeat('customer ' || 100 + n % 900, 6) AS note "
        f"FROM generate_series(1, {ROWS}) n"
    ]
    if copies > 1:
        statements.append(
            f"CREATE UNLOGGED TABLE big AS SELECT seed.* FROM seed, generate_series(2, {copies})"
        )
    with postgres.new_cluster() as cluster:
        cluster.single_user(*statements)
        cluster.data_dir.rename(path)


def small_cluster() -> Path:
    return cached("small", lambda path: make_cluster(path, 1))


def large_cluster() -> Path:
    return cached("large", lambda path: make_cluster(path, 4))


def relation_files(cluster: Path) -> list[Path]:
    files = [*cluster.glob("global/*"), *cluster.glob("base/*/*")]
    return [file for file in files if file.name[0].isdigit()]


def relation_bytes(cluster: Path) -> int:
    return sum(file.stat().st_size for file in relation_files(cluster))


def make_skeleton(path: Path, cluster: Path) -> None:
    shutil.copytree(cluster / "global", path / "global")
    (path / "base").mkdir()
    (path / "pg_tblspc").mkdir()


def tenfold_cluster() -> Path:
    """Ten links to the large database, which pagesum reads as ten databases."""
    large = large_cluster()

    def make(path: Path) -> None:
        make_skeleton(path, large)
        for oid in range(100, 110):
            (path / f"base/{oid}").symlink_to(large / "base/5")

    return cached("tenfold", make)


def many_files_cluster() -> Path:
    small = small_cluster()

    def make(path: Path) -> None:
        make_skeleton(path, small)
        (path / "base/5").mkdir()
        page = (small / "global/1262").read_bytes()[:8192]
        for filenode in range(20_000, 20_000 + MANY_FILES):
            (path / f"base/5/{filenode}").write_bytes(page)

    return cached(f"files-{MANY_FILES}", make)


def many_files_backup() -> Path:
    cluster = many_files_cluster()

    def make(path: Path) -> None:
        make_skeleton(path, cluster)
        (path / "base/5").symlink_to(cluster / "base/5")
        (path / "backup_label").write_text("START WAL LOCATION: 0/1 (file 1)\n")
        files = [
            {"Path": str(it.relative_to(cluster)), "Size": it.stat().st_size}
            for it in relation_files(cluster)
        ]
        text = json.dumps({"PostgreSQL-Backup-Manifest-Version": 1, "Files": files})[:-1] + ",\n"
        digest = hashlib.sha256(text.encode()).hexdigest()
        (path / "backup_manifest").write_text(f'{text}"Manifest-Checksum": "{digest}"}}\n')

    return cached(f"backup-{MANY_FILES}", make)


def damaged_cluster() -> Path:
    """Every other page fails, so that no two findings make a range."""
    small = small_cluster()

    def make(path: Path) -> None:
        make_skeleton(path, small)
        (path / "base/5").mkdir()
        with (path / "base/5/20000").open("wb") as file:
            file.truncate(2 * FINDINGS * 8192)
            for index in range(FINDINGS):
                os.pwrite(file.fileno(), b"not a page", 2 * index * 8192)

    return cached("damaged", make)


def tar_command(cluster: Path) -> list[str]:
    """As with pg_basebackup, pg_control comes after the relations."""
    return ["tar", "-ch", "--hard-dereference", "-C", str(cluster), "base", "global"]


def archive(compression: str) -> Path:
    """The large cluster as a plain tar, or the small one as a compressed tar."""
    cluster = large_cluster() if compression == "plain" else small_cluster()

    def make(path: Path) -> None:
        with (
            subprocess.Popen(tar_command(cluster), stdout=subprocess.PIPE) as tar,
            path.open("wb") as out,
        ):
            subprocess.run(
                COMPRESSORS.get(compression, ["cat"]), stdin=tar.stdout, stdout=out, check=True
            )
        assert tar.returncode == 0

    return cached(f"archive-{compression}", make)


def two_archives(compression: str) -> Path:
    one = archive(compression)

    def make(path: Path) -> None:
        path.mkdir()
        for name in ("monday.tar", "tuesday.tar"):
            (path / name).hardlink_to(one)

    return cached(f"two-{compression}", make)


def scratch_cluster() -> Path:
    """A copy that the benchmark of enable may write to."""
    small = small_cluster()
    return cached("scratch", lambda path: subprocess.run(["cp", "-a", small, path], check=True))
