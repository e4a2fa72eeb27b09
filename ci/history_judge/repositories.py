"""Writes a repository under load, breaks one stored file, and compares pagesum with a restore."""

import contextlib
import dataclasses
import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

from lib.s3 import Minio

from .contents import read_contents, without_unlogged_rows
from .files import replace, walk
from .oracle import Verdict, read_everything
from .server import run
from .session import Refused
from .tools import Barman, BarmanCloud, PgBackRest, Tool
from .workload import Scope
from .world import World

Json = dict[str, Any]
# Each form has a name, a version of PostgreSQL, and its tool. Debian's pgBackRest ends at version 15.
FORMS: list[tuple[str, int, Callable[[World, Callable[[], Minio]], Tool]]] = [
    ("pgBackRest, zstd, bundles, encrypted", 15, lambda it, _: PgBackRest(it, "zst", True, True)),
    ("Barman, rsync, gzip", 13, lambda it, _: Barman(it, "rsync", "gzip")),
    ("pgBackRest, gzip", 13, lambda it, _: PgBackRest(it, "gz", False, False)),
    ("Barman, postgres, incremental, zstd", 17, lambda it, _: Barman(it, "postgres", "zstd")),
    ("barman-cloud, snappy", 18, lambda it, s3: BarmanCloud(it, s3(), "--snappy", "--snappy")),
    ("pgBackRest, uncompressed", 15, lambda it, _: PgBackRest(it, "none", False, False)),
    ("Barman, postgres, lz4 tars", 17, lambda it, _: Barman(it, "postgres", "lz4", "lz4")),
    ("pgBackRest, lz4, bundles", 13, lambda it, _: PgBackRest(it, "lz4", True, False)),
    ("barman-cloud, gzip", 15, lambda it, s3: BarmanCloud(it, s3(), "--zstd", "--gzip")),
    ("pgBackRest, bzip2, encrypted", 15, lambda it, _: PgBackRest(it, "bz2", False, True)),
    ("Barman, rsync, uncompressed", 18, lambda it, _: Barman(it, "rsync", "")),
    ("Barman, postgres, zstd tars", 18, lambda it, _: Barman(it, "postgres", "xz", "zstd")),
    ("barman-cloud, bzip2", 17, lambda it, s3: BarmanCloud(it, s3(), "--bzip2", "--bzip2")),
]
BACKUPS = 3
SEGMENT = re.compile("[0-9A-F]{24}")
RELATION = re.compile(r"(global|\d+)/\d+(_vm|_fsm|_init)?(\.\d+)?$")


@dataclasses.dataclass
class Trial:
    fault: str
    # "" if pagesum and the restore agree.
    difference: str = ""
    # Why the difference is no failure, if it is none.
    excuse: str = ""


def write_repository(world: World, tool: Tool) -> None:
    world.archive_command = tool.archive_command()
    world.begin()
    tool.prepare()
    for number in range(BACKUPS):
        began = time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            backup = pool.submit(run, tool.backup_command(number))
            load = world.new_rng()
            for _ in range(3):
                time.sleep(0.2)
                world.work(min(Scope), load)
            backup.result()
        world.work(min(Scope))
        # A label has the time in seconds.
        time.sleep(max(0.0, began + 1 - time.monotonic()))
    if world.chance(0.5):
        world.note("timeline switch")
        world.archive_all_wal()
        world.primary.stop()
        (world.primary.data / "recovery.signal").touch()
        world.start(world.primary, restore_command="false")
        world.work(min(Scope))
    world.archive_all_wal()
    world.primary.crash()
    tool.finish()


def plant_fault(copy: Path, rng: Random, only: str) -> tuple[Path, str]:
    """Most files are those of small catalogs, so a class of files is drawn first."""
    classes: dict[str, list[Path]] = {}
    for entry in walk(copy):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_size:
            is_record = re.search(
                r"\.info|manifest|backup_label|\.history|\.backup|xlog\.db", entry.name
            )
            kind = "record" if is_record else "WAL" if SEGMENT.match(entry.name) else "data"
            classes.setdefault(kind, []).append(Path(entry.path))
    path = rng.choice(classes[rng.choice(["record", "WAL", "WAL", "data", "data"])])
    path = (
        rng.choice(sorted(it for it in copy.rglob(only) if it.is_file()) or [path])
        if only
        else path
    )
    content, how = bytearray(path.read_bytes()), rng.choice(["deleted", "cut", "flipped"])
    at = rng.randrange(len(content))
    if how == "deleted":
        path.unlink()
        return path, how
    content[at] ^= 1 << rng.randrange(8)
    replace(path, bytes(content[:at] if how == "cut" else content))
    return path, f"{how} at {at}"


def recover(world: World, tool: Tool, copy: Path, label: str) -> tuple[str, datetime | None]:
    """Restores a backup and reads all of it. The result is the last LSN and commit replayed."""
    server = world.new_server()
    (server.root / "spaces").mkdir(parents=True)
    try:
        fetch = tool.restore(copy, label, server)
        # A short segment would be fatal, and the question is how far the server can get.
        size = world.options.segment_megabytes << 20
        is_whole = f"case %f in *.history) ;; *) test $(wc -c < %p) = {size} ;; esac"
        server.data.chmod(0o700)
        (server.data / "recovery.signal").touch()
        server.launch(archive_mode="off", restore_command=f"{fetch} && {is_whole} || exit 1")
        server.wait_for_writes()
        lsn = server.sql("SELECT pg_last_wal_replay_lsn()")[0]
        commit = server.sql("SELECT to_json(pg_last_xact_replay_timestamp()) #>> '{}'")[0]
        if without_unlogged_rows(read_contents(server)) not in map(
            without_unlogged_rows, world.states
        ):
            raise Refused("the server has contents that the primary never had")
        read_everything(server, Verdict())
        return lsn, datetime.fromisoformat(commit) if commit else None
    finally:
        server.crash()
        shutil.rmtree(server.root)


def compare(world: World, tool: Tool, copy: Path, label: str, backup: Json) -> str:
    try:
        lsn, commit = recover(world, tool, copy, label)
    except Refused as objection:
        is_damaged = backup["verdict"] == "damaged"
        return "" if is_damaged else f"{backup['verdict']}, but it does not restore: {objection}"
    if backup["verdict"] != "sound":
        return f"{backup['verdict']}, but it restores"
    [ours, *_] = backup["ranges"]
    if ours["end_lsn"] != lsn:
        return f"the range ends at {ours['end_lsn']}, and recovery at {lsn}"
    if ours["last_commit"] and datetime.fromisoformat(ours["last_commit"]) != commit:
        return f"the last commit is at {ours['last_commit']}, and the server's at {commit}"
    return ""


def names_file(backup: Json, path: Path, labels: list[str]) -> bool:
    """Whether a finding has the file's name, without its endings, and the backup that stores it."""
    words = [re.split(r"[.-]", path.name)[0], *(it for it in labels if it in path.parts)]
    findings = [
        it for key in ("damaged", "discrepancies", "problems") for it in backup.get(key, [])
    ]
    return any(all(word in json.dumps(it) for word in words) for it in findings)


def excuse(difference: str, tool: Tool, path: Path, server: Json, is_named: bool) -> str:
    if difference == "damaged, but it restores" and is_named:
        return "the file is not what was stored, but the server does not notice"
    is_vouched_for = tool.has_checksums() or RELATION.search(str(path)) or SEGMENT.match(path.name)
    is_record = re.search(r"\.info|xlog\.db", path.name)
    if difference.startswith("sound, but") and not is_vouched_for and not is_record:
        return "the tool keeps no checksum of this file, and the file has none of its own"
    if difference.startswith("incomplete, but") and path.name.endswith(("-backup.info", ".db")):
        return "Barman's record has no checksum, and a changed value looks like an unknown form"
    if difference.startswith("unlisted, but it does not") and server["outcome"] == "damaged":
        return "the damage is in the list of backups"
    return ""


def try_fault(
    world: World, tool: Tool, program: str, seed: str, labels: list[str], only: str = ""
) -> Trial:
    """Without labels, it plants no fault, and fills them in."""
    copy, rng = world.new_path("copy"), Random(seed)
    run(["cp", "-al", tool.repository, copy])
    for link in [Path(it.path) for it in walk(copy) if it.is_symlink()]:
        if (target := link.readlink()).is_relative_to(tool.repository):
            link.unlink()
            link.symlink_to(copy / target.relative_to(tool.repository))
    path, how = plant_fault(copy, rng, only) if labels else (copy, "no fault")
    tool.is_index_at_fault = path.name.endswith("xlog.db")
    command = [program, "verify", "--json", tool.publish(copy)]
    result = subprocess.run(command, env=tool.environment, capture_output=True, check=False)
    trial = Trial(f"{path.relative_to(copy)} {how}")
    try:
        [server] = json.loads(result.stdout)["servers"]
    except (ValueError, KeyError):
        return dataclasses.replace(trial, difference=f"no report: {result.stderr!r}")
    backups = {it["label"]: it for it in server["backups"]}
    if not labels:
        labels += backups
        if result.returncode or [it["verdict"] for it in backups.values()] != ["sound"] * BACKUPS:
            return dataclasses.replace(trial, difference=f"a false alarm: {result.stdout.decode()}")
    # A restore takes seconds. The backups that can depend on the file are the ones worth trying.
    first = max((at for at, it in enumerate(labels) if it in str(path)), default=None)
    for label in {labels[first or 0], rng.choice(labels[first or 0 :])}:
        backup = backups.get(label, {"verdict": "unlisted"})
        if difference := compare(world, tool, copy, label, backup):
            reason = excuse(difference, tool, path, server, names_file(backup, path, labels))
            if not trial.difference or not reason:
                trial.difference, trial.excuse = f"{label}: {difference}", reason
    shutil.rmtree(copy)
    return trial


def try_history(
    number: int, faults: int, only: str, program: str, scratch: Path
) -> tuple[str, list[Trial]]:
    name, major, create_tool = FORMS[number % len(FORMS)]
    (directory := scratch / str(number)).mkdir()
    world = World(directory, scratch / "templates", Random(f"repository {number}"), major)
    # Neither tool, in the versions that are tested, knows in-place tablespaces.
    world.options = dataclasses.replace(world.options, checksums=True, in_place_tablespaces=False)
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, directory)
        stack.callback(world.close)
        tool = create_tool(world, lambda: stack.enter_context(Minio(world.new_path("minio"))))
        write_repository(world, tool)
        labels: list[str] = []
        trials = [try_fault(world, tool, program, f"{number}", labels)]
        for index in range(0 if trials[0].difference else faults):
            trials.append(try_fault(world, tool, program, f"{number} {index}", labels, only))
    return f"{name}, PostgreSQL {major}", trials
