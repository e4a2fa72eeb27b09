"""States of a repository that a random fault seldom or never brings about."""

import contextlib
import os

import pytest

from lib import postgres, project

from .running import verify


def verify_server(program, *arguments):
    status, report = verify(program, *arguments)
    [server] = report["servers"]
    return status, server


def barman(cluster, home, method, *arguments):
    user = project.run(cluster.as_owner("id", "-un")).strip()
    connection = f"host={cluster.root} user=postgres dbname=postgres"
    (config := cluster.root / "barman.conf").write_text(
        f"[barman]\nbarman_user = {user}\nbarman_home = {home}\nlog_file = {home}.log\n"
        f"staging_path = {cluster.root}\nstaging_location = local\n"
        f"[main]\nconninfo = {connection}\nstreaming_conninfo = {connection}\n"
        f"path_prefix = {project.TOOLS}/pg{cluster.major}/bin\n"
        f"backup_method = {method}\narchiver = on\nimmediate_checkpoint = true\n"
    )
    tool = project.need(str(project.TOOLS / "barman/bin/barman"), "backups")
    return project.attempt(cluster.as_owner(tool, "-c", config, *arguments))


@contextlib.contextmanager
def backed_up_by_barman(*backups):
    """Takes a backup with each method and its options."""
    with postgres.new_cluster("--wal-segsize=1", "--data-checksums", major=17) as cluster:
        home = cluster.root / "barman"
        incoming = home / "main/incoming"
        command = f"mkdir -p {incoming} && cp %p ../partial && mv ../partial {incoming}/%f"
        cluster.configure("archive_mode = on", f"archive_command = '{command}'")
        cluster.configure("summarize_wal = on")
        cluster.start()
        cluster.sql("CREATE TABLE t AS SELECT 1")
        cluster.wait_until_archived(cluster.sql("SELECT pg_walfile_name(pg_switch_wal())"))
        commands = [[method, "backup", "--wait", *options] for method, *options in backups]
        for command in [["local-rsync", "archive-wal"], *commands]:
            result = barman(cluster, home, *command, "main")
            assert result.returncode == 0, result
        yield cluster


@pytest.fixture(scope="module")
def with_barman():
    """Barman's home has a backup by rsync, one by pg_basebackup, and one that builds on that."""
    incremental = ["postgres", "--incremental", "latest"]
    with backed_up_by_barman(["local-rsync"], ["postgres"], incremental) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("backup", "lost", "verdicts"),
    [
        (0, [], ["sound", "sound", "sound"]),
        (0, ["base/{}/data/backup_label"], ["damaged", "sound", "sound"]),
        (2, ["base/{}/data/backup_manifest"], ["sound", "sound", "damaged"]),
        (1, ["base/{}", "meta/{}-backup.info"], ["sound", "damaged"]),
    ],
)
def test_what_barman_needs_for_a_restore(program, with_barman, tmp_path, backup, lost, verdicts):
    cluster = with_barman
    home = cluster.root / tmp_path.name
    project.run(["cp", "-al", cluster.root / "barman", home])
    labels = sorted(it.name for it in (home / "main/base").iterdir())
    for name in lost:
        project.run(["rm", "-r", home / "main" / name.format(labels[backup])])
    status, server = verify_server(program, home)
    assert (status, [it["verdict"] for it in server["backups"]]) == (bool(lost), verdicts)
    restored = barman(cluster, home, "postgres", "restore", "main", labels[2], f"{home}.restored")
    assert (restored.returncode == 0) == (verdicts[-1] == "sound"), restored


def test_bit_rot_behind_a_hard_link_is_not_hidden_by_the_state(program, tmp_path):
    """The two backups are not neighbours, so neither looks at what the state has of the other."""
    linked = ["local-rsync", "--reuse-backup=link"]
    with backed_up_by_barman(["local-rsync"], linked, linked) as cluster:
        home, state = cluster.root / "barman", f"--state={tmp_path}/state"
        first, _, last = sorted((home / "main/base").iterdir())
        shared = first / "data/base/1/1255"
        assert shared.samefile(last / "data/base/1/1255")
        assert verify_server(program, home, state)[0] == 0

        before, content = shared.stat(), bytearray(shared.read_bytes())
        content[8000] ^= 4
        shared.write_bytes(content)
        os.utime(shared, ns=(before.st_atime_ns, before.st_mtime_ns))
        finding = [f"--backup={last.name}", "--recheck-after=0s"]
        assert verify_server(program, home, state, *finding)[0] == 1
        status, server = verify_server(program, home, state, f"--backup={first.name}")
        assert (status, [it["verdict"] for it in server["backups"]]) == (1, ["damaged"])


def offline(cluster, repository, command):
    tool = project.need(str(project.TOOLS / "debian-amd64/usr/bin/pgbackrest"), "backups")
    places = [f"--repo1-path={repository}", f"--pg1-path={cluster.data_dir}"]
    flags = ["--no-config", "--stanza=main", "--log-level-file=off", f"--lock-path={cluster.root}"]
    project.run(cluster.as_owner(tool, *flags, *places, "--no-online", command))


def test_an_offline_backup_is_sound_and_an_upgraded_stanza_needs_a_new_one(program):
    with (
        postgres.new_cluster("--data-checksums", major=13) as old,
        postgres.new_cluster("--data-checksums", major=15) as new,
    ):
        repository = old.root / "repository"
        offline(old, repository, "stanza-create")
        offline(old, repository, "backup")
        status, server = verify_server(program, repository)
        [backup] = server["backups"]
        assert (status, backup["verdict"], backup["ranges"]) == (0, "sound", [])
        assert ["--no-online" in it["detail"] for it in backup["problems"]] == [True]

        offline(new, repository, "stanza-upgrade")
        status, server = verify_server(program, repository)
        assert (status, server["backups"][0]["verdict"]) == (2, "sound")
        assert ["has no backup yet" in it["detail"] for it in server["problems"]] == [True]

        offline(new, repository, "backup")
        status, server = verify_server(program, repository)
        assert (status, [it["verdict"] for it in server["backups"]]) == (0, ["sound"] * 2)
