"""The events of a history.

Each takes a world with a running primary. If it is the last event, it returns the target, at
whatever stage it has drawn. Otherwise it goes on until there is a running primary again.
"""

import contextlib
import dataclasses
import shutil
from collections.abc import Callable

from .backups import Backup, pack, take_backup
from .contents import read_contents, user_databases
from .files import COMPRESSORS, links, position, segments, write_compressed
from .initial import MAJORS, create_cluster
from .restore import restore, restore_command
from .server import Server
from .session import Refused
from .target import Kind, Part, Target
from .workload import Scope
from .world import World

Event = Callable[[World, bool], Target | None]


def stop(world: World, is_last: bool) -> Target | None:
    world.note("clean shutdown")
    world.shut_down(world.primary, cleanly=True)
    if is_last and not links(world.primary.data) and world.chance(0.25):
        part = pack(world, Part(world.primary.root.name))
        return dataclasses.replace(_cluster(world, "stopped", world.primary), parts=[part])
    return _end_or_start(world, "stopped", is_last)


def crash(world: World, is_last: bool) -> Target | None:
    world.note("crash")
    world.shut_down(world.primary, cleanly=False)
    if world.chance(0.25):
        world.note("crash during crash recovery")
        world.launch(world.primary)
        world.primary.wait_for_log("automatic recovery in progress")
        world.primary.crash()
    return _end_or_start(world, "crashed", is_last)


def standby(world: World, is_last: bool) -> Target | None:
    """A standby follows the primary, and is then stopped or promoted."""
    server = _new_standby(world)
    for _ in range(world.rng.randint(1, 2)):
        world.work()
        if world.chance(0.5):
            world.note("restartpoint")
            world.primary.sql("CHECKPOINT")
            world.catch_up(server)
            server.sql("CHECKPOINT")
    return _end_or_fail_over(world, server, is_last)


def rewind(world: World, is_last: bool) -> Target | None:
    """The old primary goes on after a failover, and is rewound. It may then take over again."""
    old, new = world.primary, _new_standby(world)
    is_target = is_last and world.chance(0.75)
    # Otherwise the rewound directory may need the archive for the start of its recovery.
    if not is_target or world.chance(0.7):
        world.keep_wal(new)
    world.work()
    world.catch_up(new)
    _promote(world, new)
    world.note("", "the old primary diverges")
    common = len(world.states)
    # pg_rewind would give a dropped tablespace the source's own directory.
    world.work(Scope.DATABASES)
    world.flush_wal()
    world.wait_for_archiver()
    world.shut_down(old, cleanly=world.chance(0.6))
    del world.states[common:]
    world.note("", "the new primary takes over")
    world.adopt(new)
    world.work(Scope.MOVES if is_target else Scope.DATABASES)
    if not is_target:
        # A rewound server can forget a prepared transaction and yet keep its file. A later backup
        # then brings the transaction back, so the contents would no longer be known.
        _roll_back_prepared(world)
    new.sql("CHECKPOINT")
    # Before version 16, it cannot read an in-place tablespace over a connection.
    if world.chance(0.5) and (world.major >= 16 or not world.options.in_place_tablespaces):
        world.note("pg_rewind from a running server")
        old.run("pg_rewind", "--no-sync", "-D", old.data, f"--source-server=host={new.root}")
    else:
        world.note("pg_rewind from a stopped server")
        new.stop()
        old.run("pg_rewind", "--no-sync", "-D", old.data, f"--source-pgdata={new.data}")
        world.start(new)
    if is_target:
        if world.chance(0.5):
            (old.data / "standby.signal").touch()
        world.archive_all_wal()
        return _cluster(world, "rewound", old)
    _follow(world, old)
    world.work()
    return _end_or_fail_over(world, old, is_last)


def backup(world: World, is_last: bool) -> Target | None:
    """A backup or a chain of them, which is restored unless it is the target."""
    if is_last and world.chance(0.04):
        _promote_a_trial_restore(world)
    count = world.rng.choice([1, 1, 2, 2, 3]) if world.major >= 17 else 1
    count = 1 if world.summarizer_is_stuck else count
    follower = _new_standby(world) if world.chance(0.25) else None
    chain: list[Backup] = []
    for index in range(count):
        if chain or follower:
            world.work()
        if chain and follower and world.chance(0.5):
            _fail_over(world, follower)
            follower = None
        parent = chain[-1].part if chain else None
        source, is_parent = follower or world.primary, index < count - 1
        chain.append(
            take_backup(world, source, is_target=is_last, parent=parent, is_parent=is_parent)
        )
    world.archive_all_wal()
    if follower:
        follower.crash()
    if is_last:
        return _backup_target(world, chain)
    world.primary.crash()
    server = _restore(world, chain)
    (server.data / "standby.signal").unlink(missing_ok=True)
    if chain[-1].has_wal and world.chance(0.6):
        world.note("restore without the archive")
        world.new_archive(server)
        world.start(server)
    else:
        world.note("restore with the archive")
        (server.data / "recovery.signal").touch()
        world.start(server, restore_command=restore_command(world.archive))
    return None


def recovery(world: World, is_last: bool) -> Target | None:
    """Recovery from a backup and the archive, which may span a failover."""
    base = _plain_backup(world)
    first_state, points = len(world.states) - 1, []
    for index in range(world.rng.randint(1, 2)):
        world.work()
        points.append(_restore_point(world))
        if index == 0 and world.chance(0.4):
            world.note("recovery towards a timeline switch")
            successor = _new_standby(world)
            # This one lies in the segment in which the timeline switches.
            points.append(_restore_point(world))
            _fail_over(world, successor)
            world.summarizer_is_stuck = True
    world.work()
    world.archive_all_wal()
    world.primary.crash()
    server, point = _restore(world, [base]), world.rng.choice(points)
    (server.data / world.rng.choice(["recovery.signal", "standby.signal"])).touch()
    settings = {"restore_command": restore_command(world.archive), "recovery_target_name": point}
    if not is_last:
        world.note("point-in-time recovery", point)
        world.start(server, recovery_target_action="promote", **settings)
        return None
    if world.chance(0.5):
        _recover_until_wal_runs_out(world, server)
    else:
        world.note("recovery paused at a restore point", point)
        world.launch(server, recovery_target_action="pause", **settings)
        server.wait_for_log("recovery has paused|pausing at the end of recovery")
    _interrupt(world, server, "recovery")
    target = _cluster(world, "recovery", server)
    acceptable = world.states[first_state:]
    return dataclasses.replace(target, acceptable=acceptable, gives_archive=world.chance(0.3))


def reset_wal(world: World, is_last: bool) -> Target | None:
    server = world.primary
    _finish_transactions_and_slots(world)
    with server.connect() as session:
        next_xid, next_multi, oldest_multi = session.rows(
            "SELECT txid_current(), next_multixact_id, oldest_multi_xid "
            "FROM pg_control_checkpoint()"
        )[0]
        databases = user_databases(session)
    # The manual's safe values, which are the first of the next file.
    flags = [f"-x{(int(next_xid) // 0x100000 + 1) * 0x100000}"] * world.chance(0.6)
    if world.chance(0.4):
        flags.append(f"-m{(int(next_multi) // 0x10000 + 1) * 0x10000},{oldest_multi}")
        # The members of the last multixact before the gap can no longer be counted.
        for database in databases:
            with server.connect(database) as session:
                tables = "SELECT relname FROM pg_stat_user_tables WHERE schemaname = 'public'"
                for table in session.column(tables):
                    session.rows(f"VACUUM FREEZE {table}")
    world.note(" ".join(["pg_resetwal", *(flag[:2] for flag in flags)]), " ".join(flags))
    server.stop()
    server.run("pg_resetwal", *flags, server.data)
    world.new_archive(server)
    return _end_or_start(world, "stopped", is_last)


def upgrade(world: World, is_last: bool) -> Target | None:
    old = world.primary
    # pg_upgrade does not support in-place tablespaces.
    if world.major == MAJORS[-1] or any(not it.is_symlink() for it in old.data.glob("pg_tblspc/*")):
        return reset_wal(world, is_last)
    _finish_transactions_and_slots(world)
    old.stop()
    world.major = world.rng.choice([major for major in MAJORS if major > old.major])
    flags = ["--link"] * world.chance(0.5)
    world.note("pg_upgrade", " ".join([f"to {world.major}", *flags]))
    new = world.new_server()
    create_cluster(new.root, world.major, world.options, world.templates)
    old_programs = str(old.command("postgres")[-1]).removesuffix("/postgres")
    new.run("pg_upgrade", "--no-sync", "-b", old_programs, "-d", old.data, "-D", new.data, *flags)
    # The tablespaces keep the old version's directory, as they do until it is deleted by hand.
    for oid, location in links(new.data).items():
        (new.data / "pg_tblspc" / oid).unlink()
        (new.data / "pg_tblspc" / oid).symlink_to(shutil.move(location, new.root / "spaces" / oid))
    world.primary = new
    world.new_archive(new)
    return _end_or_start(world, "stopped", is_last)


def _cluster(world: World, kind: Kind, server: Server) -> Target:
    parts = [Part(server.root.name)]
    return Target(kind, world.major, world.options.checksums, parts, world.states[-1:])


def _end_or_start(world: World, kind: Kind, is_last: bool) -> Target | None:
    if is_last:
        return _cluster(world, kind, world.primary)
    world.start(world.primary)
    return None


def _end_or_fail_over(world: World, server: Server, is_last: bool) -> Target | None:
    if not is_last:
        _fail_over(world, server)
        return None
    world.catch_up(server)
    _interrupt(world, server, "standby")
    return _cluster(world, "standby", server)


def _interrupt(world: World, server: Server, role: str) -> None:
    cleanly = world.chance(0.5)
    world.note(f"{role} {'stopped' if cleanly else 'crashed'}")
    world.shut_down(server, cleanly=cleanly)


def _plain_backup(world: World) -> Backup:
    return take_backup(world, world.primary, is_target=False, parent=None, is_parent=False)


def _restore(world: World, chain: list[Backup]) -> Server:
    server = world.new_server()
    if len(chain) > 1:
        world.note("pg_combinebackup")
    restore(world.directory, [it.part for it in chain], server)
    return server


def _new_standby(world: World) -> Server:
    server = _restore(world, [_plain_backup(world)])
    _follow(world, server)
    return server


def _follow(world: World, server: Server) -> None:
    world.note("streaming standby")
    (server.data / "standby.signal").touch()
    world.wait_for_archiver()
    # It needs the archive's history files to choose an unused timeline when it is promoted.
    histories = f"case %f in *.history) {restore_command(world.archive)};; *) false;; esac"
    conninfo = f"host={world.primary.root} user=postgres"
    world.launch(server, primary_conninfo=conninfo, restore_command=histories)
    world.flush_wal()
    server.wait_for_reads()


def _promote(world: World, server: Server) -> None:
    world.note("failover")
    server.sql("SELECT pg_promote(false)")
    server.wait_for_writes()


def _restore_point(world: World) -> str:
    name = world.new_path("point").name
    world.primary.sql(f"SELECT pg_create_restore_point('{name}')")
    world.note("", f"restore point {name}")
    return name


def _fail_over(world: World, server: Server) -> None:
    world.catch_up(server)
    world.wait_for_archiver()
    if world.chance(0.3):
        world.primary.stop()
    world.primary.crash()
    _promote(world, server)
    world.adopt(server)


def _promote_a_trial_restore(world: World) -> None:
    """Leaves a newer timeline in the archive, which the primary does not follow."""
    base = _plain_backup(world)
    world.archive_all_wal()
    server = _restore(world, [base])
    world.note("trial restore promoted into the archive")
    (server.data / "recovery.signal").touch()
    before = set(world.archive.glob("*.history"))
    world.launch(server, restore_command=restore_command(world.archive))
    server.wait_for(lambda: set(world.archive.glob("*.history")) - before, "the new timeline")
    server.crash()
    world.work()


def _recover_until_wal_runs_out(world: World, server: Server) -> None:
    """The server gets the archive up to some segment, which is often before the backup's end."""
    label = dict(
        it.split(": ", 1) for it in (server.data / "backup_label").read_text().splitlines()
    )
    high, low = (int(it, 16) for it in label["CHECKPOINT LOCATION"].split("/"))
    checkpoint = f"{high:08X}{low // (world.options.segment_megabytes << 20):08X}"
    later = sorted({position(it.name) for it in segments(world.archive)})
    later = [it for it in later if it > checkpoint]
    first_withheld = later[int(len(later) * world.rng.random() ** 3)]
    world.note("recovery ran out of WAL", f"at segment {first_withheld}")
    for segment in segments(server.data / "pg_wal"):
        segment.unlink()
    (server.data / "standby.signal").touch()
    asked = server.root / "asked"
    withhold = f"case %f in *{first_withheld}) touch {asked}; false;;"
    world.launch(server, restore_command=f"{withhold} *) {restore_command(world.archive)};; esac")
    server.wait_for(asked.exists, "recovery to run out of WAL")


def _roll_back_prepared(world: World) -> None:
    server = world.primary
    for name in server.sql("SELECT gid FROM pg_prepared_xacts"):
        server.sql(f"ROLLBACK PREPARED '{name}'")
    world.states.append(read_contents(server))


def _finish_transactions_and_slots(world: World) -> None:
    _roll_back_prepared(world)
    world.primary.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


def _backup_target(world: World, chain: list[Backup]) -> Target:
    last, parts = chain[-1], [it.part for it in chain]
    if len(chain) > 1 and world.chance(0.25):
        # It may refuse a backup during which a database moved. The chain is then the target.
        with contextlib.suppress(Refused):
            parts = [Part(_restore(world, chain).root.name, manifest=last.part.manifest)]
    world.primary.crash()
    gives_archive = world.chance(0.25 if last.has_wal else 0.8)
    suffix = world.rng.choice(["", "", "", *COMPRESSORS]) if gives_archive else ""
    for segment in segments(world.archive):
        content = segment.read_bytes()
        segment.unlink()
        if position(segment.name) >= position(last.first_segment):
            write_compressed(segment.with_suffix(suffix), content)
    withheld = int(len(parts) > 1 and world.chance(0.12))
    if gives_archive:
        world.note(f"--wal-dir with {suffix or 'plain'} segments")
    if withheld:
        world.note("chain without its full backup")
    return Target(
        kind="chain" if len(parts) > 1 else "backup",
        major=world.major,
        checksums=world.options.checksums,
        parts=parts,
        acceptable=world.states[last.first_state :],
        gives_archive=gives_archive,
        archive_suffix=suffix,
        omits_wal=not last.has_wal,
        withheld_parts=withheld,
    )
