"""Takes one backup of a running server, with pg_basebackup or by copying its files."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .files import COMPRESSORS, PAGE_SIZE, links, walk, write_compressed
from .relay import Relay
from .server import Server, run, wait_until
from .session import Refused
from .target import Part
from .workload import Scope
from .world import World

STILL_COPYING = "SELECT 1 FROM pg_stat_progress_basebackup WHERE phase = 'streaming database files'"
USER_RELATION = re.compile(r"(1[6-9]|[2-9]\d)\d{3,}(_vm|_fsm)?")


@dataclass(frozen=True)
class Backup:
    part: Part
    has_wal: bool
    # The index in `World.states` of the oldest contents that a restore may end with.
    first_state: int
    # The segment in which recovery begins, or one before it.
    first_segment: str


def take_backup(
    world: World, source: Server, *, is_target: bool, parent: Part | None, is_parent: bool
) -> Backup:
    """A backup that a later event restores is not compressed, and no database moves during it."""
    is_standby = source is not world.primary
    world.keep_wal(world.primary)
    world.keep_wal(source)
    first_state = len(world.states) - 1
    if is_standby:
        world.note("backup from a standby")
        if parent or is_parent or not is_target or world.chance(0.5):
            world.primary.sql("CHECKPOINT")
        else:
            # The backup begins at the standby's last restartpoint.
            first_state = 0
        world.catch_up(source)
    redo = source.sql("SELECT redo_wal_file FROM pg_control_checkpoint()")[0]

    rng = world.new_rng()

    def work() -> None:
        world.note("work during a backup")
        world.work(Scope.MOVES if is_target else Scope.DATABASES, rng)
        if rng.random() < 0.6:
            world.primary.sql("SELECT pg_switch_wal()")
        if rng.random() < 0.5:
            world.primary.sql("CHECKPOINT")
        if is_standby:
            world.catch_up(source)
        world.note("", "the copy goes on")

    meanwhile = work if world.chance(0.7 if is_target else 0.4) else None
    root = world.new_path("backup")
    if parent or is_parent or world.chance(0.7):
        wal = world.rng.choice(["stream", "stream", "fetch", "none"])
        part = _base_backup(world, source, root, wal, is_target, parent, is_parent, meanwhile)
        has_wal = wal != "none"
    else:
        has_wal = world.chance(0.6)
        part = _low_level_backup(world, source, root, has_wal, meanwhile)
        if is_target and not part.locations and world.chance(0.3):
            part = pack(world, part)
    return Backup(part, has_wal, first_state if is_standby else len(world.states) - 1, redo)


def pack(world: World, part: Part) -> Part:
    """Replaces a directory that has no linked tablespace with an archive made by tar."""
    data = world.directory / part.name / "data"
    suffix, blocking = world.rng.choice(["", *COMPRESSORS]), world.rng.choice([20, 20, 200])
    world.note(f"packed as base.tar{suffix}", f"tar -b {blocking}")
    content = run(["tar", "-c", "--sort=name", f"-b{blocking}", "-C", data, "."])
    shutil.rmtree(data)
    data.mkdir()
    write_compressed(data / f"base.tar{suffix}", content)
    return Part(part.name, is_tar=True)


def _base_backup(
    world: World,
    source: Server,
    root: Path,
    wal: str,
    is_target: bool,
    parent: Part | None,
    is_parent: bool,
    meanwhile: Callable[[], None] | None,
) -> Part:
    rng, is_tar = world.rng, world.chance(0.45 if is_target else 0.2)
    if source.major < 17 and world.options.in_place_tablespaces and not is_target:
        # These versions silently leave an in-place tablespace out of a tar backup.
        is_tar = False
    manifest: str | None = rng.choice(["CRC32C"] * 4 + ["NONE"] * 3 + ["SHA256", "SHA512"])
    if not parent and not is_parent and world.chance(0.5):
        manifest = None
    flags = [f"--format={'tar' if is_tar else 'plain'}", f"--wal-method={wal}"]
    flags.append(f"--manifest-checksums={manifest}" if manifest else "--no-manifest")
    if is_tar and is_target and world.chance(0.6):
        methods = ["client-lz4", "client-zstd:1", "server-lz4", "server-zstd:1", "client-gzip:1"]
        flags.append(f"--compress={rng.choice(methods) if source.major >= 17 else 1}")
    if is_target and world.chance(0.15) and "server-" not in flags[-1]:
        flags.append("--write-recovery-conf")
    for flag in flags:
        world.note(f"pg_basebackup {flag}")
    size = sum(it.stat().st_size for it in walk(source.data / "base"))
    if parent:
        world.note("pg_basebackup --incremental")
        flags.append(f"--incremental={world.directory / parent.name}/data/backup_manifest")
    if parent or any("server-" in flag for flag in flags):
        size //= 12
    hold_after = int(size * rng.random()) + 2000

    def attempt(meanwhile: Callable[[], None] | None) -> Part:
        shutil.rmtree(root, ignore_errors=True)
        (root / "spaces").mkdir(parents=True)
        locations = links(source.data)
        moves = [f"-T{it}={root}/spaces/{oid}" for oid, it in locations.items() if not is_tar]
        arguments = [*flags, *moves, "--checkpoint=fast", "--no-sync", f"--pgdata={root}/data"]
        if meanwhile:
            _run_held(world, source, arguments, hold_after, meanwhile)
        else:
            source.run("pg_basebackup", *arguments)
        return Part(root.name, is_tar, manifest, locations)

    if meanwhile:
        # A server may refuse a backup, as when a directory vanishes under it.
        try:
            return attempt(meanwhile)
        except Refused as error:
            world.note("backup taken again, without work", str(error))
    return attempt(None)


def _run_held(
    world: World, source: Server, arguments: list[str], after: int, work: Callable[[], None]
) -> None:
    (socket_dir := world.new_path("relay")).mkdir()
    command = source.command("pg_basebackup", f"--host={socket_dir}", *arguments)
    relay = Relay(socket_dir, source, after)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd="/") as process:
        try:
            wait_until(lambda: relay.is_holding.is_set() or process.poll() is not None, "the copy")
            was_copying = relay.is_holding.is_set()
            if was_copying:
                work()
            # If the server has finished meanwhile, the contents at the backup's end are unknown.
            ended_early = was_copying and not source.sql(STILL_COPYING)
            relay.release()
            said = process.communicate()[1]
        finally:
            relay.close()
    if process.returncode or ended_early:
        raise Refused(said.strip() if process.returncode else "it ended before the work did")


def _low_level_backup(
    world: World, source: Server, root: Path, has_wal: bool, meanwhile: Callable[[], None] | None
) -> Part:
    world.note("low-level backup", "with pg_wal" if has_wal else "without pg_wal")
    start, stop = "pg_backup_start('low', true)", "pg_backup_stop(false)"
    if source.major < 15:
        start, stop = "pg_start_backup('low', true, false)", "pg_stop_backup(false, false)"
    data, locations = root / "data", links(source.data)
    with source.connect() as session:
        session.rows(f"SELECT {start}")
        _copy_files(world, source, root, meanwhile)
        # A standby's control file must be copied last, and a primary's may be.
        if source is not world.primary or world.chance(0.5):
            shutil.copy(source.data / "global/pg_control", data / "global")
        label, tablespace_map = session.rows(f"SELECT labelfile, spcmapfile FROM {stop}")[0]
    (data / "backup_label").write_text(label)
    if tablespace_map:
        (data / "tablespace_map").write_text(tablespace_map)
    for oid, location in locations.items():
        (data / "pg_tblspc" / oid).symlink_to(root / Path(location).relative_to(source.root))
    for file in (source.data / "pg_wal").iterdir() if has_wal else ():
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            shutil.copy(file, data / "pg_wal")
    return Part(root.name, locations=locations)


def _copy_files(
    world: World, source: Server, root: Path, meanwhile: Callable[[], None] | None
) -> None:
    """Like rsync, it lists the files first. Some are half copied when the work is done."""
    left_out = re.compile(r"data/(pg_wal/|pg_replslot/|postmaster\.)")
    files = []
    for top in ("data", "spaces"):
        (root / top).mkdir(parents=True)
        for entry in walk(source.root / top):
            name = os.path.relpath(entry.path, source.root)
            if entry.is_symlink() or left_out.match(name):
                continue
            if entry.is_dir():
                (root / name).mkdir()
            else:
                files.append(name)
    rng = world.new_rng()
    rng.shuffle(files)
    split = rng.randrange(len(files))
    with contextlib.ExitStack() as stack:
        half_copied = []
        for index, name in enumerate(files):
            if index == split and meanwhile:
                meanwhile()
            with contextlib.suppress(FileNotFoundError):
                if (
                    index < split
                    and USER_RELATION.fullmatch(Path(name).name)
                    and rng.random() < 0.5
                ):
                    file = stack.enter_context((source.root / name).open("rb", buffering=0))
                    half_copied.append((name, file, file.read(rng.randrange(8) * PAGE_SIZE // 2)))
                else:
                    shutil.copyfile(source.root / name, root / name)
        for name, file, beginning in half_copied:
            (root / name).write_bytes(beginning + file.read())
