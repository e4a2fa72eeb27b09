"""The servers of one history, its WAL archive, and the record of what has happened."""

import contextlib
import itertools
import shutil
from pathlib import Path
from random import Random

from .contents import Contents, read_contents
from .initial import create_cluster, draw_options
from .server import Server
from .workload import MOVE_DATABASE, Scope, Workload, begin_unfinished_work


class World:
    def __init__(self, directory: Path, templates: Path, rng: Random, major: int) -> None:
        self.directory, self.templates, self.rng, self.major = directory, templates, rng, major
        self.options = draw_options(rng)
        # The names of the events, to be counted, and the whole story, to be read.
        self.events: list[str] = []
        self.story: list[str] = []
        # The primary's contents after each of its transactions.
        self.states: list[Contents] = []
        # After a recovery that ends before a timeline switch, the server summarizes no more WAL,
        # so that an incremental backup is impossible.
        self.summarizer_is_stuck = False
        self._numbers = itertools.count()
        self._servers: list[Server] = []
        self.archive = self.new_path("archive")
        # That of a backup tool, which takes the place of the plain archive.
        self.archive_command = ""
        self.primary = self.new_server()

    def begin(self) -> None:
        options = self.options
        self.archive.mkdir()
        self.note(f"initdb of PostgreSQL {self.major}", ", ".join(options.settings))
        self.note(f"encoding {options.encoding}")
        self.note("data checksums" if options.checksums else "no data checksums")
        self.note(f"WAL segments of {options.segment_megabytes} MB")
        create_cluster(self.primary.root, self.major, options, self.templates)
        self.start(self.primary)
        if self.rng.random() < 0.55:
            # Replay of this record would link another server to the primary's directory. It is
            # therefore written before any backup, and a checkpoint follows it.
            (location := self.primary.root / "spaces/outside").mkdir()
            self.primary.sql(f"CREATE TABLESPACE outside LOCATION '{location}'")
            self.primary.sql("CHECKPOINT")
            self.note("CREATE TABLESPACE, linked")
        if options.in_place_tablespaces and self.rng.random() < 0.7:
            self.primary.sql("CREATE TABLESPACE inside LOCATION ''")
            self.note("CREATE TABLESPACE, in place")
        with self._workload(self.new_rng()) as workload:
            workload.populate()

    def close(self) -> None:
        for server in self._servers:
            server.crash()

    def note(self, event: str, detail: str = "") -> None:
        """Without a name, the detail is only a line of the story."""
        self.events += [event] * bool(event)
        self.story.append(f"{event}: {detail}".removesuffix(": ") if event else f"    {detail}")

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def new_rng(self) -> Random:
        """For draws whose number depends on the server, so that later events do not."""
        return Random(self.rng.random())

    def new_path(self, prefix: str) -> Path:
        return self.directory / f"{prefix}{next(self._numbers)}"

    def new_server(self) -> Server:
        """Its directory does not exist yet."""
        self._servers.append(Server(self.new_path("server"), self.major))
        return self._servers[-1]

    def launch(self, server: Server, **settings: str) -> None:
        # The copy is renamed into place, so that a crash leaves no partial segment in the archive.
        partial = server.root / "archiving"
        command = f"cp %p {partial} && mv {partial} {self.archive}/%f"
        server.launch(
            archive_mode="on", archive_command=self.archive_command or command, **settings
        )

    def start(self, server: Server, **settings: str) -> None:
        """Starts a server that becomes the primary once its recovery is over."""
        self.launch(server, **settings)
        self.adopt(server)

    def adopt(self, server: Server) -> None:
        server.wait_for_writes()
        self.primary = server
        if MOVE_DATABASE in self.events:
            # A crash before the first checkpoint could repeat the move, and lose the database.
            server.sql("CHECKPOINT")
        self.states.append(read_contents(server))

    def work(self, scope: Scope = Scope.MOVES, rng: Random | None = None) -> None:
        rng = rng or self.new_rng()
        with self._workload(rng) as workload:
            for _ in range(rng.randint(4, 12)):
                workload.step(scope)

    def _workload(self, rng: Random) -> contextlib.closing[Workload]:
        return contextlib.closing(Workload(self.primary, rng, self.states, self.note))

    def shut_down(self, server: Server, *, cleanly: bool) -> None:
        """Stops a server. A primary may be in the middle of a transaction."""
        with contextlib.ExitStack() as stack:
            if server is self.primary and self.chance(0.4):
                self.note("unfinished transaction")
                stack.enter_context(begin_unfinished_work(server))
                if self.chance(0.5):
                    server.sql("CHECKPOINT")
            if cleanly:
                server.stop()
                return
            lock_file = server.data / "postmaster.pid"
            left_behind = lock_file.read_bytes()
            server.crash()
            if self.chance(0.5):
                lock_file.write_bytes(left_behind)

    def keep_wal(self, server: Server) -> None:
        """Keeps the server's WAL from now on, until `release_wal`."""
        server.sql(
            "SELECT pg_create_physical_replication_slot('keep', true) "
            "WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'keep')"
        )

    def release_wal(self) -> None:
        self.primary.sql(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
            "WHERE slot_name = 'keep'"
        )

    def flush_wal(self) -> str:
        """Commits a record, and returns its position."""
        return self.primary.sql("SELECT pg_logical_emit_message(true, '', '')")[0]

    def catch_up(self, standby: Server) -> None:
        replayed = f"SELECT pg_last_wal_replay_lsn() >= '{self.flush_wal()}'"
        with standby.connect() as session:
            standby.wait_for(lambda: session.value(replayed) == "t", "the standby to catch up")

    def wait_for_archiver(self) -> None:
        status = self.primary.data / "pg_wal/archive_status"
        self.primary.wait_for(lambda: not any(status.glob("*.ready")), "the archiver")

    def archive_all_wal(self) -> None:
        self.flush_wal()
        self.primary.sql("SELECT pg_switch_wal()")
        self.wait_for_archiver()

    def new_archive(self, server: Server) -> None:
        """For a server whose WAL does not continue the archived WAL."""
        self.archive = self.new_path("archive")
        self.archive.mkdir()
        for history in server.data.glob("pg_wal/*.history"):
            shutil.copy(history, self.archive)
