"""Starts and stops a server directly, because pg_ctl waits in steps of 100 ms."""

import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from lib.postgres import Cluster
from lib.project import Command

from .session import TIME_LIMIT, Refused, Session


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline, pause = time.monotonic() + TIME_LIMIT, 0.002
    while not condition():
        if time.monotonic() > deadline:
            raise Refused(f"timed out waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.05)


def run(command: Command, stdin: bytes = b"") -> bytes:
    """The output of a command that must succeed."""
    result = subprocess.run(command, input=stdin, capture_output=True, cwd="/", check=False)
    if result.returncode:
        said = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise Refused(said[-600:] or f"{command[0]} exited with status {result.returncode}")
    return result.stdout


class Server:
    """`root` holds the socket and the log, the cluster in `data`, and tablespaces in `spaces`."""

    def __init__(self, root: Path, major: int) -> None:
        self.root, self.major, self.data = root, major, root / "data"
        self._process: subprocess.Popen[bytes] | None = None

    def command(self, program: str, *arguments: str | Path) -> Command:
        return Cluster(self.root, self.major).command(program, *arguments)

    def run(self, program: str, *arguments: str | Path) -> str:
        return run(self.command(program, *arguments)).decode()

    def connect(self, database: str = "postgres") -> Session:
        return Session(self.root, database)

    def sql(self, statement: str) -> list[str]:
        with self.connect() as session:
            return session.column(statement)

    def log(self) -> str:
        """What the server has logged since it was last launched."""
        return (self.root / "log").read_text(errors="replace")

    def launch(self, **settings: str) -> None:
        """Starts the server with these settings on its command line, and does not wait."""
        settings |= {"listen_addresses": "", "port": "5432", "fsync": "off"}
        settings |= {"unix_socket_directories": str(self.root), "restart_after_crash": "off"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        with (self.root / "log").open("wb") as log:
            self._process = subprocess.Popen(
                self.command("postgres", *options),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
            )

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Fails with the server's own reason if it exits first."""
        try:
            wait_until(lambda: not self.is_running() or condition(), what)
        except Refused as error:
            raise Refused(f"{error}; the log ends with:\n{self.log()[-800:]}") from None
        if not self.is_running():
            log = self.log()
            reasons = re.findall(r"(?:FATAL|PANIC): +(.*)", log) or log.strip().splitlines()[:1]
            raise Refused(f"the server exited: {''.join(reasons[:1])}")

    def wait_for_log(self, pattern: str) -> None:
        self.wait_for(lambda: re.search(pattern, self.log()), f"`{pattern}` in the log")

    def wait_for_writes(self) -> None:
        self.wait_for_log("ready to accept connections")

    def wait_for_reads(self) -> None:
        self.wait_for_log("ready to accept read.only connections")

    def stop(self) -> None:
        self._end(signal.SIGINT)

    def crash(self) -> None:
        """An immediate shutdown, which writes nothing more. It does nothing to a stopped server."""
        self._end(signal.SIGQUIT)

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(how)
            wait_until(lambda: not self.is_running(), "the server to exit")
