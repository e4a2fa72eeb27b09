"""The program under test, the S3 service, and the backups that it holds."""

import os
import shutil
from pathlib import Path

import pytest

from history_judge.workers import build_program
from lib import postgres, project
from lib.s3 import Minio, Proxy


@pytest.fixture(scope="session")
def program():
    if given := os.environ.get("PAGESUM_PROGRAM"):
        return Path(given).resolve()
    return build_program()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    directory = tmp_path_factory.mktemp("minio")
    with Minio(directory) as server:
        yield server
    shutil.rmtree(directory)


@pytest.fixture
def proxy(minio):
    with Proxy(minio.url) as running:
        yield running


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    """A directory with one backup or repository of each kind."""
    root = tmp_path_factory.mktemp("originals")
    for name in ("block-incremental", "encrypted"):
        (root / name).mkdir()
        archive = project.ROOT / f"backups/tests/samples/{name}.tar"
        project.run(["tar", "-xf", archive, "--strip-components=1", "-C", root / name])
    (root / "sample").mkdir()
    project.run(["tar", "-xf", project.ROOT / "sample/backup.tar.xz", "-C", root / "sample"])
    shutil.copytree(project.ROOT / "sample/cluster", root / "cluster")
    take_backups(root)
    yield root
    shutil.rmtree(root)


def take_backups(root):
    """Adds `nightly/plain`, `nightly/tar`, and `wal`, an archive that the plain backup needs."""
    with postgres.new_cluster("--wal-segsize=1") as cluster:
        archive = f"archive_command = 'mkdir -p ../wal && cp %p {cluster.root}/wal/%f'"
        cluster.configure("archive_mode = on", archive, "autovacuum = off")
        cluster.start()
        cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 10000) AS n")
        # The empty tables bring the backup above the 1,000 objects of one page of a listing.
        cluster.sql(";".join(f"CREATE TABLE empty{number} ()" for number in range(100)))
        for name, options in {"tar": ["--format=tar"], "plain": ["--wal-method=none"]}.items():
            target = f"--pgdata={cluster.root}/nightly/{name}"
            cluster.run("pg_basebackup", target, "--checkpoint=fast", "--no-sync", *options)
        cluster.sql("INSERT INTO t VALUES (0)")
        last = cluster.sql("SELECT pg_walfile_name(pg_switch_wal())")
        cluster.wait_until_archived(last)
        for name in ("nightly", "wal"):
            shutil.copytree(cluster.root / name, root / name)
