"""The options of a new cluster. initdb runs once for each set of them, and the result is copied."""

import fcntl
import shutil
from dataclasses import dataclass
from pathlib import Path
from random import Random

from .files import copy_tree
from .server import Server

MAJORS = (13, 15, 17, 18)


@dataclass(frozen=True)
class Options:
    checksums: bool
    encoding: str
    segment_megabytes: int
    in_place_tablespaces: bool
    settings: tuple[str, ...]


def draw_options(rng: Random) -> Options:
    return Options(
        checksums=rng.random() < 0.85,
        encoding=rng.choices(["UTF8", "LATIN1", "SQL_ASCII"], [6, 1, 1])[0],
        segment_megabytes=rng.choices([1, 4], [12, 1])[0],
        in_place_tablespaces=rng.random() < 0.4,
        settings=(
            f"shared_buffers = {rng.choice(['1MB', '4MB', '16MB'])}",
            f"wal_compression = {rng.choice(['on', 'off'])}",
            f"wal_level = {rng.choice(['replica', 'replica', 'logical'])}",
            f"track_commit_timestamp = {rng.choice(['on', 'off', 'off'])}",
        ),
    )


def create_cluster(root: Path, major: int, options: Options, templates: Path) -> None:
    flags = [f"--encoding={options.encoding}", f"--wal-segsize={options.segment_megabytes}"]
    if options.checksums:
        flags.append("--data-checksums")
    elif major >= 18:
        flags.append("--no-data-checksums")
    template = Server(templates / f"{major}{''.join(flags)}", major)
    with open(f"{template.root}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.data.exists():
            shutil.rmtree(template.root, ignore_errors=True)
            (template.root / "spaces").mkdir(parents=True)
            template.run("initdb", "-Atrust", "--no-sync", "--locale=C", "-Upostgres", *flags)
    copy_tree(template.root, root)
    settings = [
        *options.settings,
        "listen_addresses = ''",
        "fsync = off",
        "autovacuum = off",
        "jit = off",
        "max_connections = 20",
        "max_prepared_transactions = 4",
        "max_parallel_workers_per_gather = 0",
        "max_parallel_maintenance_workers = 0",
        "max_logical_replication_workers = 0",
        "min_wal_size = 8MB",
        "wal_retrieve_retry_interval = 50ms",
        # pg_rewind needs this or checksums.
        f"wal_log_hints = {not options.checksums}",
        f"allow_in_place_tablespaces = {options.in_place_tablespaces}",
        *["summarize_wal = on"] * (major >= 17),
        *["io_method = sync"] * (major >= 18),
    ]
    with (root / "data/postgresql.conf").open("a") as file:
        print(*settings, sep="\n", file=file)
