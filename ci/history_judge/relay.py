"""Stands between pg_basebackup and a server, to hold the copy at a chosen byte."""

import contextlib
import socket
import threading
from pathlib import Path

from .server import Server
from .session import SOCKET_NAME, Refused

BLOCKED = "SELECT FROM pg_stat_activity WHERE wait_event = 'ProcSignalBarrier'"


class Relay:
    """It holds only the first connection. The second one streams the WAL."""

    def __init__(self, socket_dir: Path, server: Server, hold_after: int) -> None:
        self._server, self._hold_after = server, hold_after
        self.is_holding = threading.Event()
        self._released = threading.Event()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(socket_dir / SOCKET_NAME))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def release(self) -> None:
        self._released.set()

    def close(self) -> None:
        self.release()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        is_first = True
        with contextlib.suppress(OSError):
            while True:
                client, upstream = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                upstream.connect(str(self._server.root / SOCKET_NAME))
                for ends in ((client, upstream, False), (upstream, client, is_first)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()
                is_first = False

    def _forward(self, source: socket.socket, sink: socket.socket, holds: bool) -> None:
        passed = 0
        with contextlib.suppress(OSError, Refused):
            while chunk := source.recv(1 << 18):
                sink.sendall(chunk)
                passed += len(chunk)
                if holds and passed >= self._hold_after and not self._released.is_set():
                    self._hold()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _hold(self) -> None:
        """Dropping a database waits for every process, so the sender must then move on a little."""
        with self._server.connect() as session:
            self.is_holding.set()
            while not self._released.wait(0.02) and not session.rows(BLOCKED):
                pass
