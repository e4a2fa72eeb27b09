"""A connection to a server, over the simple query protocol.

A history sends hundreds of statements and keeps transactions open, for which psql costs too much.
"""

import socket
import struct
from pathlib import Path
from typing import Self

# Seconds after which a server or a program is taken to hang.
TIME_LIMIT = 180
SOCKET_NAME = ".s.PGSQL.5432"
PROTOCOL_VERSION = 3 << 16


class Refused(Exception):
    """A server or one of PostgreSQL's programs did not do what it was asked to."""


class Session:
    def __init__(self, socket_dir: Path, database: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(TIME_LIMIT)
        self._input = self._socket.makefile("rb")
        fields = ("user", "postgres", "database", database, "client_encoding", "UTF8", "", "")
        try:
            self._socket.connect(str(socket_dir / SOCKET_NAME))
            self._exchange(b"", struct.pack("!i", PROTOCOL_VERSION) + "\0".join(fields).encode())
        except (OSError, Refused) as error:
            self.close()
            raise Refused(f"cannot connect to {database}: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def rows(self, sql: str) -> list[list[str]]:
        """The rows of all the statements. A null is an empty string."""
        try:
            return self._exchange(b"Q", sql.encode() + b"\0")
        except OSError as error:
            raise Refused(f"the connection failed: {error}") from None

    def column(self, sql: str) -> list[str]:
        return [row[0] for row in self.rows(sql)]

    def value(self, sql: str) -> str:
        return self.rows(sql)[0][0]

    def _exchange(self, request: bytes, body: bytes) -> list[list[str]]:
        self._socket.sendall(request + struct.pack("!i", len(body) + 4) + body)
        rows, error = [], None
        while len(header := self._input.read(5)) == 5:
            kind, body = header[:1], self._input.read(int.from_bytes(header[1:]) - 4)
            if kind == b"D":
                rows.append(_data_row(body))
            elif kind == b"E":
                message = next(field for field in body.split(b"\0") if field.startswith(b"M"))
                error = message[1:].decode(errors="replace")
            elif kind == b"R" and any(body):
                raise Refused("the server asks for a password")
            elif kind == b"Z" and error:
                break
            elif kind == b"Z":
                return rows
        raise Refused(error or "the server closed the connection")


def _data_row(body: bytes) -> list[str]:
    values, at = [], 2
    while at < len(body):
        end = at + 4 + max(0, int.from_bytes(body[at : at + 4], signed=True))
        values.append(body[at + 4 : end].decode(errors="replace"))
        at = end
    return values
