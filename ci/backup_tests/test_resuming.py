"""A round that takes many runs must end with the report of a check that is never stopped."""

import json
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lib import postgres

from .running import verify

# A run is stopped when it has read this much. A backup has three times as much, and so has its WAL.
RUN_BYTES = 8 << 20
WAL_MEGABYTES = 24
FORMS = {
    "archived": ["--wal-method=none", "--no-manifest"],
    "streamed": [],
    "tars": ["--format=tar"],
    "one-tar": ["--format=tar", "--wal-method=fetch", "--no-manifest"],
}
COMPARED = ["outcome", "files", "pages", "damaged", "discrepancies", "errors", "recovery"]


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    """The backups run side by side, while the server changes the table and writes much WAL."""
    root = tmp_path_factory.mktemp("resuming")
    with postgres.new_cluster("--wal-segsize=1") as cluster, ThreadPoolExecutor(4) as pool:
        archive = f"archive_command = 'mkdir -p ../wal && cp %p {cluster.root}/wal/%f'"
        cluster.configure("archive_mode = on", archive, "wal_keep_size = 1GB", "autovacuum = off")
        cluster.start()
        cluster.sql("CREATE TABLE changed AS SELECT 'a changed row'::text AS note")
        cluster.sql("CREATE TABLE resting AS SELECT 'a resting row'::text AS note")
        slowly = ["--checkpoint=fast", "--no-sync", "--max-rate=5M"]
        running = [
            pool.submit(cluster.run, "pg_basebackup", f"-D{cluster.root}/{name}", *slowly, *flags)
            for name, flags in FORMS.items()
        ]
        copying = "SELECT count(*) FROM pg_stat_progress_basebackup WHERE backup_streamed > 0"
        while int(cluster.sql(copying)) < len(FORMS):
            assert not any(it.done() for it in running)
            time.sleep(0.02)
        cluster.sql("INSERT INTO changed VALUES ('')")
        message = "pg_logical_emit_message(true, '', repeat('x', 1 << 20))"
        cluster.sql(f"SELECT count({message}) FROM generate_series(1, {WAL_MEGABYTES})")
        for backup in running:
            backup.result()
        for name in [*FORMS, "wal"]:
            shutil.copytree(cluster.root / name, root / name)
    yield root
    shutil.rmtree(root)


def spoil_row(directory, text):
    """Changes the page with this row, wherever it lies outside the WAL."""
    (path,) = (
        it
        for it in [*directory.glob("base.tar"), *directory.glob("base/*/163*")]
        if text in it.read_bytes()
    )
    path.write_bytes(path.read_bytes().replace(text, text.upper(), 1))


def verify_some(program, arguments, state):
    """Stops the run by what it has read and not by the clock, so that a busy machine changes nothing."""
    command = [program, "verify", "--json", "--io=sync", "--max-rate=50M", f"--state={state}"]
    # The state is read once for its content, and once for each time that it is saved.
    allowed = RUN_BYTES + 3 * (state.stat().st_size if state.exists() else 0)
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            if int(Path(f"/proc/{run.pid}/io").read_text().split()[1]) > allowed:
                run.send_signal(signal.SIGINT)
                break
            time.sleep(0.002)
        return json.loads(run.communicate(timeout=120)[0])


def assert_round_ends_as_one_run(program, arguments, state, status):
    found, expected = verify(program, *arguments)
    assert found == status, expected
    reports = [verify_some(program, arguments, state)]
    while not reports[-1]["round"]["finished"]:
        assert reports[-1]["outcome"] in {"incomplete", expected["outcome"]} - {"sound"}
        assert len(reports) < 40, "the round does not end"
        reports.append(verify_some(program, arguments, state))
    assert len(reports) > 2
    report = reports[-1]
    if "servers" in report:
        report, expected = (it["servers"][0]["backups"][0] for it in (report, expected))
    for key in ["verdict", "ranges", *COMPARED]:
        assert report.get(key) == expected.get(key)


@pytest.mark.parametrize(
    ("form", "row", "status"),
    [
        ("streamed", b"", 0),
        ("tars", b"", 0),
        ("tars", b"a resting row", 1),
        # The WAL repairs this page, which a second pass over it has to show.
        ("archived", b"a changed row", 0),
        ("one-tar", b"a changed row", 0),
    ],
)
def test_a_backup_on_disk(program, backups, tmp_path, form, row, status):
    copy = shutil.copytree(backups / form, tmp_path / "all" / form)
    if row:
        spoil_row(copy, row)
    wal = [f"--wal-dir={backups}/wal"] * (form == "archived")
    # A directory of backups takes another way through the program than a single one.
    path = copy.parent if form in ("tars", "archived") and not status else copy
    assert_round_ends_as_one_run(program, [path, *wal], tmp_path / "state", status)


def test_a_run_that_is_killed_within_a_tar_goes_on_from_there(program, backups, tmp_path):
    tar, state = backups / "one-tar", tmp_path / "state"
    command = [program, "verify", "--max-rate=2M", f"--state={state}", tar]
    # The tar is the only file, so a state with entries is from the middle of it.
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        while not state.exists() or state.stat().st_size < 2000:
            assert run.poll() is None
            time.sleep(0.01)
        run.kill()
    killed_at = datetime.now(UTC)
    assert run.returncode == -signal.SIGKILL
    time.sleep(1)
    status, report = verify(program, tar, f"--state={state}")
    assert status == 0 and datetime.fromisoformat(report["round"]["oldest_check"]) <= killed_at
    expected = verify(program, tar)[1]
    assert [report.get(key) for key in COMPARED] == [expected.get(key) for key in COMPARED]


def test_a_tar_in_s3_is_not_read_again_from_its_start(program, backups, minio, proxy, tmp_path):
    minio.create_bucket("resuming")
    minio.upload(backups / "one-tar", "resuming", "it")
    state, environment = tmp_path / "state", minio.environment | {"AWS_ENDPOINT_URL": proxy.url}
    arguments = ["s3://resuming/it", f"--state={state}"]
    size = (backups / "one-tar/base.tar").stat().st_size

    def bytes_of(request):
        first, last = request.headers["range"].removeprefix("bytes=").split("-")
        return range(int(first), int(last) + 1)

    # The end of the tar never arrives, so the first run cannot finish on any machine. By the time
    # that it asks for the end, it has read the tables and the first segments of WAL.
    proxy.inject("silent", lambda it: bool(it.key) and bytes_of(it).stop == size)
    command = [program, "verify", *arguments]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as run:
        while not any(it.fault for it in proxy.requests):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
    proxy.reset()
    status, report = verify(program, *arguments, environment=environment)
    assert (status, report["pages"]) == (0, verify(program, backups / "one-tar")[1]["pages"])
    megabytes = {at >> 20 for it in proxy.requests if it.key for at in bytes_of(it)[:: 1 << 20]}
    assert 0 < len(megabytes) < size >> 20
