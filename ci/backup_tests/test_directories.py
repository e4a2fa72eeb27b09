"""Directories of pg_basebackup's backups, with a plain WAL archive."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from lib import postgres

SOUND, DAMAGED, UNCHECKED = 0, 1, 2
SEGMENT_BYTES = 1 << 20


def switch_wal(cluster, times):
    for _ in range(times):
        cluster.sql("INSERT INTO busy VALUES (0)")
        last = cluster.sql("SELECT pg_walfile_name(pg_switch_wal())")
    cluster.wait_until_archived(last)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """`all/monday` is a full backup, and `all/tuesday` builds on it. `live` is a copy of `pg_wal`."""
    root = tmp_path_factory.mktemp("directories")
    with postgres.new_cluster("--wal-segsize=1") as cluster:
        archive = f"archive_command = 'mkdir -p ../wal && cp %p {cluster.root}/wal/%f'"
        cluster.configure("archive_mode = on", archive, "summarize_wal = on", "wal_keep_size = 1GB")
        cluster.start()
        cluster.sql("CREATE TABLE busy (n int); CREATE TABLE resting AS SELECT 1")
        quickly = ["--checkpoint=fast", "--no-sync"]
        cluster.run("pg_basebackup", f"-D{cluster.root}/all/monday", *quickly)
        switch_wal(cluster, 3)
        since = f"--incremental={cluster.root}/all/monday/backup_manifest"
        cluster.run("pg_basebackup", f"-D{cluster.root}/all/tuesday", since, *quickly)
        switch_wal(cluster, 4)
        cluster.sql("INSERT INTO busy SELECT generate_series(1, 1000)")
        (root / "resting").write_text(cluster.sql("SELECT pg_relation_filepath('resting')"))
        (root / "flushed").write_text(cluster.sql("SELECT pg_current_wal_flush_lsn()"))
        shutil.copytree(cluster.data_dir / "pg_wal", root / "live")
        for name in ("all", "wal"):
            shutil.copytree(cluster.root / name, root / name)
    yield root
    shutil.rmtree(root)


@dataclass
class Site:
    program: Path
    root: Path

    def verify(self, words, status):
        command = [self.program, "verify", "--json", *words.split()]
        result = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout or "null")

    def backups(self, words, status):
        return {it["label"]: it for it in self.verify(words, status)["servers"][0]["backups"]}

    def segments(self, directory="wal"):
        return sorted((self.root / directory).glob("[0-9A-F]" * 24))

    def change(self, path, offset, content):
        """The site's files are links to those that were written."""
        old = path.read_bytes()
        path.unlink()
        path.write_bytes(old[:offset] + content + old[offset + len(content) :])

    def spoil_resting_table(self):
        self.change(self.root / "all/monday" / (self.root / "resting").read_text(), 8000, b"rot")


@pytest.fixture
def site(program, written, tmp_path):
    return Site(program, shutil.copytree(written, tmp_path / "site", copy_function=os.link))


def number(lsn):
    high, low = lsn.split("/")
    return int(high, 16) << 32 | int(low, 16)


def test_a_copy_of_pg_wal_ends_where_its_records_do(site):
    flushed = number((site.root / "flushed").read_text())
    [own] = site.backups("all --wal-dir live", SOUND)["tuesday"]["ranges"]
    assert own["limit"] == "newest" and number(own["end_lsn"]) >= flushed
    shutil.rmtree(site.root / "live/archive_status")
    [copied] = site.backups("all --wal-dir live", SOUND)["tuesday"]["ranges"]
    assert copied == own | {"limit": "unfinished"}
    site.verify("all/monday --wal-dir live", SOUND)


@pytest.mark.parametrize(
    ("offset", "content"), [(0, bytes(512)), (8192, bytes(8192)), (900, b"rot")]
)
def test_a_half_written_segment_may_still_be_damaged(site, offset, content):
    shutil.rmtree(site.root / "live/archive_status")
    index = number((site.root / "flushed").read_text()) // SEGMENT_BYTES
    (last,) = (it for it in site.segments("live") if int(it.name[16:], 16) == index)
    site.change(last, offset, content)
    site.verify("all --wal-dir live", DAMAGED)


def test_a_segment_of_zeros_is_damage_if_wal_follows(site):
    site.change(site.segments()[-2], 0, bytes(SEGMENT_BYTES))
    site.verify("all --wal-dir wal", DAMAGED)


@pytest.mark.parametrize(("timeline", "alone"), [("00000001", SOUND), ("00000000", DAMAGED)])
def test_only_a_usable_backup_elsewhere_excuses_a_hole(site, timeline, alone):
    *_, lost, later, _ = site.segments()
    lost.unlink()
    later.with_name(f"{timeline}{later.name[8:]}.00000028.backup").touch()
    site.verify("all/monday all/tuesday --wal-dir wal", alone)
    # A directory is taken to hold all backups.
    site.verify("all --wal-dir wal", DAMAGED)


@pytest.mark.parametrize("kept", [0, 2])
def test_an_archive_that_ends_before_the_newest_backup_is_not_sound(site, kept):
    for segment in site.segments()[kept:]:
        segment.unlink()
    site.verify("all --wal-dir wal", UNCHECKED)


def test_a_page_is_bad_since_the_backup_that_stores_it(site):
    site.spoil_resting_table()
    backups = site.backups("all", DAMAGED)
    assert [it["damaged"][0]["bad_since"] for it in backups.values()] == ["monday", "monday"]


def test_the_latest_backup_is_that_of_the_latest_time(site):
    time.sleep(1)
    with postgres.new_cluster("--wal-segsize=1") as younger:
        younger.start()
        younger.run("pg_basebackup", f"-D{younger.root}/new", "--checkpoint=fast", "--no-sync")
        shutil.copytree(younger.root / "new", site.root / "all/another")
    assert list(site.backups("all --backup latest", SOUND)) == ["another"]


@pytest.mark.parametrize("path", ["all", "all/monday"])
def test_a_finding_is_not_cleared_by_a_weaker_check(site, written, path):
    table = Path("all/monday", (site.root / "resting").read_text())
    segment = site.segments()[-1].relative_to(site.root)
    for spoilt, weaker in [(table, "--wal-dir wal --headers-only"), (segment, "")]:
        site.change(site.root / spoilt, 8000 if spoilt == table else 60, b"rot")
        site.verify(f"{path} --state state --wal-dir wal", DAMAGED)
        shutil.copy(written / spoilt, site.root / spoilt)
        site.verify(f"{path} --state state {weaker}", DAMAGED)
        site.verify(f"{path} --state state --wal-dir wal", SOUND)


@pytest.mark.parametrize("name", ["stray.tar.gz", "stray/PG_VERSION", "stray/pg_wal.tar"])
def test_what_may_be_a_backup_is_not_passed_over(site, name):
    (site.root / "all" / name).parent.mkdir(exist_ok=True)
    (site.root / "all" / name).write_text("18")
    site.verify("all", UNCHECKED)


def test_a_time_in_the_future_does_not_make_a_broken_backup_look_unfinished(site):
    backup = site.root / "all/tuesday"
    for name in ("backup_manifest", "global/pg_control"):
        (backup / name).unlink()
    (backup / "marker").touch()
    assert site.backups("all", SOUND)["tuesday"]["verdict"] == "skipped"
    os.utime(backup / "marker", (time.time() + 86400,) * 2)
    assert site.backups("all", DAMAGED)["tuesday"]["verdict"] == "damaged"


def test_the_metrics_do_not_replace_the_state(site):
    site.verify("all --state file --prometheus ./file", UNCHECKED)
    assert not (site.root / "file").exists()
