"""Throwaway PostgreSQL clusters for the scripts. `testkit/src/server.rs` has the same for Rust."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import project

# The server refuses to run as root, so root runs it as `nobody`.
NOBODY = 65534


def program(name: str, major: int = 18) -> str:
    return project.need(str(project.TOOLS / f"pg{major}/bin/{name}"), "postgres")


@dataclass(frozen=True)
class Cluster:
    # The directory that holds the data directory, the socket and the log. The server may write to
    # it, and it is removed with the cluster.
    root: Path
    major: int

    @property
    def data_dir(self) -> Path:
        return self.root / "data"

    def as_owner(self, *command: str | Path) -> list[str | Path]:
        """Any command, aimed at this cluster and run as its owner."""
        variables = ["PATH=/usr/bin:/bin", "LC_ALL=C", "PGUSER=postgres", "PGDATABASE=postgres"]
        variables += [f"PGDATA={self.data_dir}", f"PGHOST={self.root}"]
        prefix = ["env", "--ignore-environment", f"--chdir={self.root}", *variables]
        if os.geteuid() == 0:
            prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return [*prefix, *command]

    def command(self, name: str, *arguments: str | Path) -> list[str | Path]:
        """The same for one of PostgreSQL's programs."""
        return self.as_owner(program(name, self.major), *arguments)

    def run(self, name: str, *arguments: str | Path) -> str:
        """The output of such a program, which must succeed."""
        return project.run(self.command(name, *arguments))

    def configure(self, *lines: str) -> None:
        with (self.data_dir / "postgresql.conf").open("a") as file:
            print(*lines, sep="\n", file=file)

    def start(self) -> None:
        if project.attempt(self.command("pg_ctl", "start", "--wait", "--log=log")).returncode:
            sys.exit(f"the server did not start:\n{(self.root / 'log').read_text()}")

    def sql(self, statements: str) -> str:
        """Runs SQL that must succeed on the started server, and returns its rows unaligned."""
        return self.run("psql", "-XAtq", "-vON_ERROR_STOP=1", "-c", statements).rstrip()

    def wait_until_archived(self, segment: str) -> None:
        deadline = time.monotonic() + 60
        while self.sql("SELECT last_archived_wal FROM pg_stat_archiver") < segment:
            assert time.monotonic() < deadline, "the server did not archive its WAL"
            time.sleep(0.05)

    def single_user(self, *statements: str) -> None:
        """Runs statements of one line each with no server started, and shuts down cleanly."""
        options = ["-cexit_on_error=on", "-clog_checkpoints=off"]
        subprocess.run(
            self.command("postgres", "--single", *options, "postgres"),
            input="".join(f"{statement}\n" for statement in statements).encode(),
            stdout=subprocess.DEVNULL,
            check=True,
        )


@contextlib.contextmanager
def new_cluster(*options: str, major: int = 18) -> Iterator[Cluster]:
    """Runs initdb with these options. The server does not sync, and listens only on its socket."""
    with tempfile.TemporaryDirectory(prefix="pagesum-") as root:
        if os.geteuid() == 0:
            os.chown(root, NOBODY, NOBODY)
        cluster = Cluster(Path(root), major)
        cluster.run("initdb", "--auth=trust", "--no-sync", "--locale=C", "-Upostgres", *options)
        socket = f"unix_socket_directories = '{root}'"
        cluster.configure("listen_addresses = ''", socket, "fsync = off")
        try:
            yield cluster
        finally:
            # This fails if no server is running, which is just as good.
            project.attempt(cluster.command("pg_ctl", "stop", "--wait", "--mode=immediate"))
