"""`pagesum verify s3://...` must say what it says on disk, and never take a fault for damage."""

import contextlib
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from lib.s3 import Minio

BUCKET = "backups"
ROOT = f"s3://{BUCKET}"
SOUND, DAMAGED, UNCHECKED = 0, 1, 2

REPOSITORY = "block-incremental"
FULL = f"{REPOSITORY}/backup/main/*F"
ARCHIVE = f"{REPOSITORY}/archive/main/18-1"
# The full backup needs the first segment. The second lies after the end of every backup.
NEEDED_SEGMENT, LAST_SEGMENT = f"{ARCHIVE}/*/*0010-*", f"{ARCHIVE}/*/*0017-*"
SAMPLE_TABLE = "sample/base/5/13752"
TAR = "nightly/tar/base.tar"
WITH_WAL = "nightly/plain --wal-dir wal"

# These fields tell when and how the files were read, and not what was found.
INCIDENTAL = {"seconds", "started_at", "oldest_check", "last_complete", "io_used", "placement_used"}
EMPTY_DIRECTORIES = "this storage keeps no empty directories"
NO_OBJECT, NO_FILE = "no object has this name or prefix", "No such file or directory (os error 2)"


@dataclass
class Mirror:
    """The same files in a directory and in the bucket."""

    root: Path
    minio: Minio

    def key(self, pattern):
        if pattern == "wal/needed":
            label = (self.root / "nightly/plain/backup_label").read_text()
            return "wal/" + re.search(r"\(file (\w+)\)", label)[1]
        (path,) = self.root.glob(pattern)
        return str(path.relative_to(self.root))

    def store(self, key, content):
        if content is None:
            (self.root / key).unlink()
            self.minio.delete(BUCKET, key)
        else:
            (self.root / key).write_bytes(content)
            self.minio.put(BUCKET, key, content)

    @contextlib.contextmanager
    def changed(self, pattern, change):
        key = self.key(pattern)
        original = (self.root / key).read_bytes()
        self.store(key, change(original))
        try:
            yield key
        finally:
            self.store(key, original)


@pytest.fixture(scope="module")
def mirror(originals, minio):
    minio.create_bucket(BUCKET)
    minio.upload(originals, BUCKET, "")
    return Mirror(originals, minio)


@pytest.fixture
def verify(program, mirror, minio, proxy, tmp_path):
    """Runs the program on paths under `root`. It sees no variable of the caller's."""

    def run(paths, *options, root=ROOT, wrapper=(), **variables):
        words = [it if it.startswith("--") else f"{root}/{it}" for it in paths.split()]
        environment = minio.environment | {
            "AWS_ENDPOINT_URL": proxy.url,
            "PGBACKREST_REPO1_CIPHER_PASS": "example",
        }
        result = subprocess.run(
            [*wrapper, program, "verify", *words, *options],
            env=environment | variables,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}
        return result

    return run


def findings(result, root=ROOT):
    """The report without what may differ between a directory and a bucket."""

    def essence(fields):
        if "warnings" in fields:
            kept = [it for it in fields["warnings"] if EMPTY_DIRECTORIES not in str(it)]
            if "warning_count" in fields:
                fields["warning_count"] -= len(fields["warnings"]) - len(kept)
            fields["warnings"] = kept
        return {name: value for name, value in fields.items() if name not in INCIDENTAL}

    text = result.stdout.replace(str(root), "ROOT").replace(NO_OBJECT, NO_FILE)
    return json.loads(text, object_hook=essence)


def assert_status(result, status):
    assert result.returncode == status, result.stdout + result.stderr


def assert_as_on_disk(verify, mirror, paths, status, **variables):
    on_disk = verify(paths, "--json", root=mirror.root)
    in_s3 = verify(paths, "--json", **variables)
    assert_status(on_disk, status)
    assert findings(in_s3) == findings(on_disk, mirror.root)
    assert_status(in_s3, status)


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def flip_first_record(content):
    return content[:60] + bytes([content[60] ^ 1]) + content[61:]


def flip_label(content):
    return content.replace(b"LABEL: pg_basebackup", b"LABEL: Pg_basebackup", 1)


def cut(content):
    return content[: len(content) // 2]


def empty(_content):
    return b""


def remove(_content):
    return None


def reading(key):
    return lambda request: request.method == "GET" and request.key == key


def byte_range(request):
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    return int(first), int(last)


def data_read(proxy):
    """The bytes read of all objects but the manifests, which every run needs."""
    return sum(it.sent for it in proxy.requests if it.key and not it.key.endswith("manifest"))


@pytest.mark.parametrize(
    "paths",
    [
        REPOSITORY,
        "encrypted/",
        "sample",
        "cluster --pages-only",
        "nightly/tar",
        f"{TAR} nightly/tar/pg_wal.tar",
        WITH_WAL,
        "nightly --wal-dir wal",
    ],
)
def test_a_sound_backup_is_reported_as_on_disk(verify, mirror, paths):
    assert_as_on_disk(verify, mirror, paths, SOUND)


@pytest.mark.parametrize(
    ("paths", "pattern", "change"),
    [
        (REPOSITORY, f"{FULL}/bundle/1", flip),
        (REPOSITORY, f"{FULL}/bundle/2", cut),
        (REPOSITORY, f"{FULL}/pg_data/base/5/16385.pgbi", remove),
        (REPOSITORY, NEEDED_SEGMENT, remove),
        ("encrypted", "encrypted/backup/main/*F/bundle/2", flip),
        ("sample", SAMPLE_TABLE, flip),
        ("sample", SAMPLE_TABLE, empty),
        ("sample", SAMPLE_TABLE, remove),
        ("sample", "sample/pg_wal/0*", remove),
        ("sample", "sample/pg_xact/0000", remove),
        ("cluster --pages-only", "cluster/base/5/16384", flip),
        ("nightly/tar", TAR, flip_label),
        (WITH_WAL, "wal/needed", flip_first_record),
        ("nightly --wal-dir wal", "nightly/plain/base/5/1259", flip),
    ],
)
def test_damage_is_reported_as_on_disk(verify, mirror, paths, pattern, change):
    with mirror.changed(pattern, change):
        assert_as_on_disk(verify, mirror, paths, DAMAGED)


def test_a_cut_archive_is_damaged(verify, mirror):
    # The counts differ from those on disk, because a stream is checked right up to the cut.
    with mirror.changed(TAR, cut):
        result = verify("nightly/tar", "--json")
    assert_status(result, DAMAGED)
    assert "bad_archive" in {it["kind"] for it in findings(result)["discrepancies"]}


def test_advice_names_the_backup_by_its_address(verify, mirror):
    with mirror.changed(SAMPLE_TABLE, flip):
        report = json.loads(verify("sample", "--json").stdout)
    assert {step["target"] for step in report["advice"]} == {f"{ROOT}/sample"}


def test_a_backup_is_listed_to_its_last_page(verify, proxy):
    assert_status(verify(WITH_WAL), SOUND)
    later_pages = [it for it in proxy.requests if "continuation-token" in it.query]
    assert "nightly/plain/" in {it.query["prefix"] for it in later_pages}


def test_a_directory_is_listed_to_its_last_page(verify, minio, proxy, tmp_path):
    # These names sort before that of the only file that can be checked.
    for number in range(1001):
        (tmp_path / f"0-{number}.txt").touch()
    minio.upload(tmp_path, BUCKET, "crowded")
    minio.put(BUCKET, "crowded/16384", flip(minio.get(BUCKET, "cluster/base/5/16384")))
    assert_status(verify("crowded"), DAMAGED)
    assert any({"continuation-token", "delimiter"} <= it.query.keys() for it in proxy.requests)


def test_markers_of_directories_and_odd_names_change_nothing(verify, mirror, minio, tmp_path):
    prefix, source = "a b+c%20&é=", shutil.copytree(mirror.root / "sample", tmp_path / "sample")
    # A database leaves this directory behind when its last table in a tablespace is dropped.
    (source / "pg_tblspc/16396/PG_18_202506291/5").mkdir(parents=True)
    minio.upload(source, BUCKET, prefix)
    for directory in [source, *filter(Path.is_dir, source.rglob("*"))]:
        minio.put(BUCKET, f"{prefix / directory.relative_to(source)}/", b"")
    in_s3 = verify("", "--json", f"{ROOT}/{prefix}")
    assert findings(in_s3, f"{ROOT}/{prefix}") == findings(verify("", "--json", source), source)
    assert_status(in_s3, SOUND)


@pytest.mark.parametrize("fault", ["unavailable", "silent", "stall", "break"])
def test_a_failed_read_is_retried_from_where_it_stopped(verify, mirror, proxy, fault):
    def is_in_third_chunk(request):
        return reading(TAR)(request) and byte_range(request)[1] == (6 << 20) - 1

    proxy.inject(fault, is_in_third_chunk, times=2)
    assert_as_on_disk(verify, mirror, "nightly/tar", SOUND, AWS_TIMEOUT="1s")
    first, second, third = [it for it in proxy.requests if is_in_third_chunk(it)][:3]
    assert [first.fault, second.fault, third.fault] == [fault, fault, None]
    assert (first.sent > 0) == (fault in ("stall", "break"))
    assert byte_range(second)[0] == byte_range(first)[0] + first.sent
    assert byte_range(third)[0] == byte_range(second)[0] + second.sent


@pytest.mark.parametrize("fault", ["unavailable", "break"])
def test_every_kind_of_request_is_retried(verify, mirror, proxy, fault):
    seen = set()

    def is_new(request):
        identity = request.method, request.key, str(request.query)
        was_seen = identity in seen
        seen.add(identity)
        return not was_seen

    proxy.inject(fault, is_new)
    assert_as_on_disk(verify, mirror, "sample", SOUND)
    spoiled = {(it.method, it.is_listing) for it in proxy.requests if it.fault}
    assert spoiled == {("GET", True), ("GET", False), ("HEAD", False)}


def assert_unchecked(result, proxy, cause):
    assert any(request.fault for request in proxy.requests)
    assert_status(result, UNCHECKED)
    assert cause in result.stdout + result.stderr
    assert '"damaged",' not in result.stdout
    assert not re.search(r'"(damaged_pages|damaged_files|discrepancy_count)": [1-9]', result.stdout)


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        (REPOSITORY, f"{REPOSITORY}/backup/main/backup.info"),
        (REPOSITORY, f"{REPOSITORY}/archive/main/archive.info"),
        (REPOSITORY, f"{FULL}/backup.manifest"),
        (REPOSITORY, f"{FULL}/bundle/1"),
        (REPOSITORY, f"{FULL}/pg_data/base/5/16385.pgbi"),
        (REPOSITORY, NEEDED_SEGMENT),
        (REPOSITORY, LAST_SEGMENT),
        ("encrypted", "encrypted/backup/main/*F/bundle/2"),
        ("sample", "sample/backup_manifest"),
        ("sample", "sample/backup_label"),
        ("sample", "sample/global/pg_control"),
        ("sample", "sample/pg_wal/0*"),
        ("sample", "sample/pg_xact/0000"),
        ("sample", SAMPLE_TABLE),
        ("nightly/tar", "nightly/tar/backup_manifest"),
        ("nightly/tar", "nightly/tar/pg_wal.tar"),
        ("nightly/tar", TAR),
        (WITH_WAL, "wal/needed"),
    ],
)
def test_an_unreadable_object_is_not_damage(verify, mirror, proxy, paths, pattern):
    key = mirror.key(pattern)
    proxy.inject("forbidden", lambda request: request.key in (key, f"{key}.copy"))
    assert_unchecked(verify(paths, "--json"), proxy, "403")


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        (REPOSITORY, REPOSITORY),
        (REPOSITORY, f"{REPOSITORY}/backup/main"),
        (REPOSITORY, FULL),
        (REPOSITORY, ARCHIVE),
        ("sample", "sample"),
        (WITH_WAL, "wal"),
        ("nightly --wal-dir wal", "nightly/plain"),
    ],
)
def test_an_unreadable_listing_is_not_damage(verify, mirror, proxy, paths, pattern):
    prefix = f"{mirror.key(pattern)}/"
    proxy.inject("forbidden", lambda request: request.query.get("prefix") == prefix)
    assert_unchecked(verify(paths, "--json"), proxy, "403")


@pytest.mark.parametrize(("fault", "cause"), [("forbidden", "403"), ("absent", "404")])
def test_a_listing_that_fails_on_a_later_page_is_not_damage(verify, proxy, fault, cause):
    proxy.inject(fault, lambda request: "continuation-token" in request.query)
    assert_unchecked(verify(WITH_WAL, "--json"), proxy, cause)


def test_an_archive_whose_listing_is_not_found_is_not_taken_as_empty(verify, proxy):
    proxy.inject("absent", lambda request: request.query.get("prefix") == f"{ARCHIVE}/")
    assert_unchecked(verify(REPOSITORY, "--json"), proxy, "404")


def test_an_archive_that_fails_in_the_middle_is_not_damage(verify, proxy):
    proxy.inject("forbidden", lambda it: reading(TAR)(it) and byte_range(it)[0] >= 4 << 20)
    assert_unchecked(verify("nightly/tar", "--json"), proxy, "403")


def test_an_object_that_vanishes_after_the_listing_is_not_damage(verify, proxy):
    proxy.inject("absent", reading(SAMPLE_TABLE))
    assert_unchecked(verify("sample", "--json"), proxy, "404")


def test_an_object_that_is_replaced_after_the_listing_is_not_damage(verify, mirror, minio, proxy):
    def replace(request):
        if reading(SAMPLE_TABLE)(request):
            minio.put(BUCKET, SAMPLE_TABLE, b"other")
        return False

    proxy.inject("absent", replace)
    # The mirror restores the object afterwards.
    with mirror.changed(SAMPLE_TABLE, bytes):
        result = verify("sample", "--json")
    assert_status(result, UNCHECKED)
    assert "the object changed while it was being read" in result.stdout


def test_the_retries_end(verify, mirror, proxy):
    proxy.inject("unavailable", reading(mirror.key("sample/pg_xact/0000")))
    assert_unchecked(verify("sample", "--json"), proxy, "503")
    assert 1 < sum(1 for request in proxy.requests if request.fault) <= 16


SECRET = "Hidden0Secret"


@pytest.mark.parametrize("style", [[], ["--json"], ["--json-lines"]], ids=str)
@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        ([f"{ROOT}/sample"], {"AWS_SECRET_ACCESS_KEY": SECRET}, "403"),
        ([f"{ROOT}/sample"], {"AWS_ACCESS_KEY_ID": SECRET}, "403"),
        ([f"{ROOT}/sample"], {"AWS_SESSION_TOKEN": SECRET}, "S3 answered 40"),
        ([f"{ROOT}/sample"], {"AWS_SESSION_TOKEN": f"{SECRET}\n."}, "AWS_SESSION_TOKEN"),
        ([f"{ROOT}/encrypted"], {"PGBACKREST_REPO1_CIPHER_PASS": SECRET}, "passphrase"),
        ([f"{ROOT}/nothing"], {}, "no object"),
        (["s3://no-such-bucket/sample"], {}, "NoSuchBucket"),
        ([f"s3://key:{SECRET}@{BUCKET}/sample"], {}, "s3://"),
        ([f"s3://key:{SECRET}/{SECRET}@{BUCKET}/sample"], {}, "s3://"),
        ([f"{ROOT}/cluster", f"--wal-dir=s3://key:{SECRET}@{BUCKET}/wal"], {}, "s3://"),
        ([f"--pgdata=s3://key:{SECRET}@{BUCKET}/sample"], {}, "s3://"),
        ([f"{ROOT}/sample", f"--endpoint-url=http://key:{SECRET}@PROXY"], {}, "endpoint"),
    ],
)
def test_a_refusal_prints_no_secret(
    verify, minio, proxy, tmp_path, arguments, variables, cause, style
):
    arguments = [it.replace("PROXY", proxy.url.removeprefix("http://")) for it in arguments]
    result = verify("", *arguments, *style, "--prometheus=metrics", "--state=state", **variables)
    assert_status(result, UNCHECKED)
    assert cause in result.stdout + result.stderr
    written = "".join(path.read_text(errors="replace") for path in tmp_path.iterdir())
    for secret in (SECRET, minio.environment["AWS_SECRET_ACCESS_KEY"]):
        assert secret not in result.stdout + result.stderr + written


def test_an_error_that_quotes_the_request_is_not_passed_on(verify, minio, proxy, tmp_path):
    proxy.inject("forbidden", lambda _request: True)
    result = verify("sample", "--json", "--prometheus=metrics", AWS_SESSION_TOKEN=SECRET)
    assert_unchecked(result, proxy, "403")
    assert proxy.requests[0].headers["x-amz-security-token"] == SECRET
    output = result.stdout + result.stderr + (tmp_path / "metrics").read_text()
    assert SECRET not in output
    assert minio.environment["AWS_ACCESS_KEY_ID"] not in output


@pytest.mark.parametrize("paths", ["encrypted", "nightly --wal-dir wal"])
def test_no_file_is_written(verify, tmp_path, paths):
    # Under this limit, any write to a file fails, wherever the file is.
    wrapper = ["/bin/sh", "-c", 'ulimit -f 0 && exec "$@"', "sh"]
    assert_status(verify(paths, wrapper=wrapper, TMPDIR=str(tmp_path), HOME=str(tmp_path)), SOUND)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("paths", "pattern", "share"),
    [
        (REPOSITORY, f"{FULL}/bundle/2", 0.05),
        (REPOSITORY, NEEDED_SEGMENT, 0.05),
        # Every run reads the first chunks of each tar archive, and those weigh in a small backup.
        ("nightly --wal-dir wal", "nightly/plain/base/5/1259", 0.15),
    ],
)
def test_a_second_run_reads_only_what_was_replaced(verify, mirror, proxy, paths, pattern, share):
    assert_status(verify(paths, "--state=state"), SOUND)
    first = data_read(proxy)
    proxy.reset()
    assert_status(verify(paths, "--state=state"), SOUND)
    assert data_read(proxy) < first * share
    proxy.reset()
    with mirror.changed(pattern, flip) as key:
        assert_status(verify(paths, "--state=state"), DAMAGED)
    assert any(map(reading(key), proxy.requests))
    assert_status(verify(paths, "--state=state"), SOUND)


def test_what_was_unreadable_is_read_in_the_next_run(verify, mirror, proxy):
    key = mirror.key(f"{FULL}/bundle/2")
    proxy.inject("forbidden", reading(key))
    assert_unchecked(verify(REPOSITORY, "--json", "--state=state"), proxy, "403")
    proxy.reset()
    assert_status(verify(REPOSITORY, "--state=state"), SOUND)
    assert any(map(reading(key), proxy.requests))
