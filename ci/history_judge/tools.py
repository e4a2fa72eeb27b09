"""The backup tools: each writes a repository for a history, and restores from a copy of it."""

import itertools
import os
from abc import ABC, abstractmethod
from pathlib import Path

from lib import postgres
from lib.project import TOOLS
from lib.s3 import Minio

from .server import Server, run
from .world import World

PGBACKREST = TOOLS / "debian-amd64/usr/bin/pgbackrest"
PASSPHRASE = "a passphrase"
# Barman's rsync method reaches the server through ssh. This stands in for it, on the same machine.
LOCAL_SSH = """#!/bin/sh
while case $1 in -o | -l) shift 2 ;; -* | local) shift ;; *) false ;; esac; do :; done
exec sh -c "$*"
"""


class Tool(ABC):
    """`repository` is where the tool writes. The other methods take a copy of that directory."""

    def __init__(self, world: World) -> None:
        self.world, self.repository = world, world.new_path("repository")
        self.repository.mkdir()
        self.is_index_at_fault = False
        self.environment = {"PGBACKREST_REPO1_CIPHER_PASS": PASSPHRASE}

    @abstractmethod
    def archive_command(self) -> str: ...

    @abstractmethod
    def backup_command(self, number: int) -> list[str]: ...

    @abstractmethod
    def restore(self, copy: Path, label: str, server: Server) -> str:
        """Fills the server's directory, and gives its `restore_command`."""

    def prepare(self) -> None:
        """Called once the server runs."""
        return

    def finish(self) -> None:
        """Called once the server has archived all its WAL."""
        return

    def publish(self, copy: Path) -> str:
        """The path to give to pagesum."""
        return str(copy)

    def has_checksums(self) -> bool:
        """Whether the tool records a checksum of every file of a backup."""
        return False


class PgBackRest(Tool):
    def __init__(self, world: World, compression: str, bundles: bool, encrypts: bool) -> None:
        super().__init__(world)
        self.config = world.new_path("pgbackrest.conf")
        self.config.write_text(
            f"[global]\nlog-level-file=off\nlock-path={world.new_path('locks')}\nstart-fast=y\n"
            f"compress-type={compression}\ncompress-level=1\nrepo1-bundle={'ny'[bundles]}\n"
            f"repo1-retention-full=9\nlog-level-console=error\n"
            + encrypts
            * f"repo1-cipher-type=aes-256-cbc\nrepo1-cipher-pass={PASSPHRASE}\n"
        )

    def _command(self, repository: Path, server: Server, *arguments: str) -> list[str]:
        places = [f"--repo1-path={repository}", f"--pg1-path={server.data}"]
        return [str(PGBACKREST), f"--config={self.config}", "--stanza=main", *places, *arguments]

    def _connected(self, *arguments: str) -> list[str]:
        primary = self.world.primary
        socket = [f"--pg1-socket-path={primary.root}", "--pg1-user=postgres"]
        return self._command(self.repository, primary, *socket, *arguments)

    def archive_command(self) -> str:
        return " ".join(self._command(self.repository, self.world.primary, "archive-push", "%p"))

    def prepare(self) -> None:
        run(self._connected("stanza-create"))

    def backup_command(self, number: int) -> list[str]:
        kind = self.world.rng.choice(["full", "diff", "incr", "incr"]) if number else "full"
        return self._connected(f"--type={kind}", "backup")

    def restore(self, copy: Path, label: str, server: Server) -> str:
        spaces = f"--tablespace-map-all={server.root}/spaces"
        run(self._command(copy, server, f"--set={label}", spaces, "restore"))
        return " ".join(self._command(copy, server, "archive-get", "%f", "%p"))

    def has_checksums(self) -> bool:
        return True


def _barman(program: str, variables: dict[str, str]) -> list[str]:
    """The environment is explicit, so that no program looks for credentials anywhere else."""
    variables = variables | {"PATH": "/usr/bin:/bin"}
    settings = (f"{name}={value}" for name, value in variables.items())
    return ["env", "-i", *settings, str(TOOLS / "barman/bin" / program)]


def _tablespace_flags(world: World, server: Server) -> list[str]:
    has_one = "CREATE TABLESPACE, linked" in world.events
    return ["--tablespace", f"outside:{server.root}/spaces/outside"] * has_one


class Barman(Tool):
    def __init__(self, world: World, method: str, wal: str, archives: str = "") -> None:
        super().__init__(world)
        self.method, self.archives = method, archives
        (ssh := world.new_path("ssh")).write_text(LOCAL_SSH)
        ssh.chmod(0o700)
        connection = f"host={world.primary.root} user=postgres dbname=postgres"
        self.settings = [
            f"conninfo = {connection}\nstreaming_conninfo = {connection}",
            f"path_prefix = {Path(postgres.program('postgres', world.major)).parent}",
            f"backup_method = {method}\narchiver = on\nimmediate_checkpoint = true",
            f"compression = {wal}" * bool(wal),
            f"backup_compression = {archives}" * bool(archives),
            f"ssh_command = {ssh} local\nreuse_backup = link" * (method == "rsync"),
        ]

    def _command(self, home: Path, *arguments: str) -> list[str]:
        config = home.with_suffix(".conf")
        if not config.exists():
            user = run(["id", "-un"]).decode().strip()
            config.write_text(
                f"[barman]\nbarman_user = {user}\nbarman_home = {home}\nlog_file = {home}.log\n"
                f"barman_lock_directory = {self.world.directory}\n"
                f"staging_path = {self.world.directory}\nstaging_location = local\n"
                "[main]\n" + "\n".join(self.settings)
            )
        return [*_barman("barman", {}), "-c", str(config), *arguments]

    def archive_command(self) -> str:
        partial, incoming = self.world.directory / "archiving", self.repository / "main/incoming"
        return f"mkdir -p {incoming} && cp %p {partial} && mv {partial} {incoming}/%f"

    def prepare(self) -> None:
        self.world.archive_all_wal()
        self.finish()

    def finish(self) -> None:
        run(self._command(self.repository, "archive-wal", "main"))

    def backup_command(self, number: int) -> list[str]:
        can_build_on = self.method == "postgres" and self.world.major >= 17 and not self.archives
        parent = ["--incremental", "latest"] * (can_build_on and number > 0)
        return self._command(self.repository, "backup", "--wait", *parent, "main")

    def restore(self, copy: Path, label: str, server: Server) -> str:
        flags = _tablespace_flags(self.world, server)
        if self.is_index_at_fault:
            # Without get-wal, Barman copies the segments that its index lists.
            flags += ["--no-get-wal", "--target-tli", "latest"]
            run(self._command(copy, "restore", *flags, "main", label, str(server.data)))
            return f"cp {server.data}/barman_wal/%f %p"
        run(self._command(copy, "restore", "--get-wal", *flags, "main", label, str(server.data)))
        return " ".join(self._command(copy, "get-wal", "main", "%f", ">", "%p"))

    def has_checksums(self) -> bool:
        return self.method == "postgres"


class BarmanCloud(Tool):
    def __init__(self, world: World, minio: Minio, wal: str, archives: str) -> None:
        super().__init__(world)
        self.minio, self.environment = minio, minio.environment
        self.wal, self.archives = [wal] * bool(wal), [archives] * bool(archives)
        self.buckets = (f"copy{os.getpid()}-{it}" for it in itertools.count())
        self.bucket = next(self.buckets)
        minio.create_bucket(self.bucket)

    def _command(self, program: str, flags: list[str], *arguments: str) -> list[str]:
        command = _barman(f"barman-cloud-{program}", self.environment)
        place = [f"s3://{self.bucket}/barman", "main"]
        return [*command, "--endpoint-url", self.minio.url, *flags, *place, *arguments]

    def archive_command(self) -> str:
        return " ".join(self._command("wal-archive", self.wal, "%p"))

    def backup_command(self, number: int) -> list[str]:
        flags = ["-h", str(self.world.primary.root), "-U", "postgres", "--immediate-checkpoint"]
        return self._command("backup", [*flags, "--max-archive-size", "12MB", *self.archives])

    def finish(self) -> None:
        self.minio.download(self.bucket, "barman", self.repository)

    def publish(self, copy: Path) -> str:
        self.bucket = next(self.buckets)
        self.minio.create_bucket(self.bucket)
        self.minio.upload(copy, self.bucket, "barman")
        return f"s3://{self.bucket}/barman"

    def restore(self, copy: Path, label: str, server: Server) -> str:
        flags = _tablespace_flags(self.world, server)
        run(self._command("restore", flags, label, str(server.data)))
        # A range does not count a partial segment, which the tool would serve for a missing one.
        return " ".join(self._command("wal-restore", ["--no-partial"], "%f", "%p"))
