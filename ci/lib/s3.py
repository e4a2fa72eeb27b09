"""An S3 service on the loopback address, and a proxy that adds delay and faults to it."""

import asyncio
import contextlib
import hashlib
import hmac
import http.client
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree

from . import project

HOST = "127.0.0.1"
REGION = "us-east-1"
# How many objects are uploaded or downloaded at once.
TRANSFERS = 8
STARTUP_SECONDS = 60


class Minio:
    """A MinIO server that keeps its objects and its log in a directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._key, self._secret = secrets.token_hex(10), secrets.token_hex(20)
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            self._port: int = probe.getsockname()[1]
        self.url = f"http://{HOST}:{self._port}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self) -> Self:
        program = project.need(str(project.TOOLS / "minio/bin/minio"), "minio")
        data, log = self._directory / "data", self._directory / "log"
        data.mkdir(parents=True, exist_ok=True)
        environment = {
            "HOME": str(self._directory),
            "MINIO_ROOT_USER": self._key,
            "MINIO_ROOT_PASSWORD": self._secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            # MinIO otherwise derives this limit from the free memory, and answers 503 above it.
            "MINIO_API_REQUESTS_MAX": "1024",
        }
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [program, "server", "--quiet", f"--address={HOST}:{self._port}", data],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + STARTUP_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self._request("GET", "")
                return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def create_bucket(self, name: str) -> None:
        self._request("PUT", name)

    def put(self, bucket: str, key: str, content: bytes) -> None:
        self._request("PUT", f"{bucket}/{key}", body=content)

    def get(self, bucket: str, key: str) -> bytes:
        return self._request("GET", f"{bucket}/{key}")

    def delete(self, bucket: str, key: str) -> None:
        self._request("DELETE", f"{bucket}/{key}")

    def keys(self, bucket: str, prefix: str) -> list[str]:
        """The whole names of the objects at any depth under a prefix."""
        query = {"list-type": "2", "prefix": _as_directory(prefix)}
        keys: list[str] = []
        while True:
            page = ElementTree.fromstring(self._request("GET", bucket, query))
            keys += (key.text or "" for key in page.iterfind("{*}Contents/{*}Key"))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return keys
            query["continuation-token"] = token

    def upload(self, directory: Path, bucket: str, prefix: str) -> None:
        """Stores the regular files. S3 has neither links nor empty directories."""

        def send(file: Path) -> None:
            key = f"{_as_directory(prefix)}{file.relative_to(directory)}"
            self.put(bucket, key, file.read_bytes())

        files = (it for it in directory.rglob("*") if it.is_file() and not it.is_symlink())
        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(send, files))

    def download(self, bucket: str, prefix: str, directory: Path) -> None:
        def fetch(key: str) -> None:
            path = directory / key.removeprefix(_as_directory(prefix))
            if key.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.get(bucket, key))

        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(fetch, self.keys(bucket, prefix)))

    def _request(
        self, method: str, name: str, query: dict[str, str] | None = None, body: bytes = b""
    ) -> bytes:
        """Makes a request that must succeed, and returns the body of the answer."""
        path = quote(f"/{name}")
        pairs = sorted((query or {}).items())
        parameters = "&".join(f"{key}={quote(value, safe='')}" for key, value in pairs)
        headers = self._signed_headers(method, path, parameters, body)
        connection = http.client.HTTPConnection(HOST, self._port, timeout=120)
        with contextlib.closing(connection):
            connection.request(method, f"{path}?{parameters}".rstrip("?"), body, headers)
            answer = connection.getresponse()
            content = answer.read()
        if answer.status >= 300:
            raise OSError(f"{method} {path} was answered with {answer.status}: {content!r}")
        return content

    def _signed_headers(self, method: str, path: str, query: str, body: bytes) -> dict[str, str]:
        """Follows version 4 of Amazon's signature scheme."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        host = f"{HOST}:{self._port}"
        headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": now}
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        names, scope = ";".join(headers), f"{now[:8]}/{REGION}/s3/aws4_request"
        request = hashlib.sha256("\n".join([method, path, query, lines, names, digest]).encode())
        signature = f"AWS4{self._secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request.hexdigest()}"]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        fields = f"Credential={self._key}/{scope},SignedHeaders={names},Signature={signature.hex()}"
        return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


def _as_directory(prefix: str) -> str:
    return f"{prefix.strip('/')}/".lstrip("/")


# `unavailable`, `forbidden` and `absent` answer 503, 403 and 404. `silent` never answers. `stall`
# and `break` send half of the body, and then send nothing more or close the connection.
Fault = Literal["unavailable", "forbidden", "absent", "silent", "stall", "break"]

_REFUSALS = {
    "unavailable": ("503 Service Unavailable", "SlowDown"),
    "forbidden": ("403 Forbidden", "AccessDenied"),
    "absent": ("404 Not Found", "NoSuchKey"),
}


@dataclass
class Request:
    method: str
    # The name of the object without its bucket. It is empty for a listing.
    key: str
    query: dict[str, str]
    # The names are in lower case.
    headers: dict[str, str]
    fault: Fault | None = None
    # How many bytes of the service's body were passed on.
    sent: int = 0

    @property
    def is_listing(self) -> bool:
        return "list-type" in self.query


@dataclass
class _Rule:
    fault: Fault
    matches: Callable[[Request], bool]
    times: int | None


class Proxy:
    """Passes requests on after `delay` seconds each, and logs them in `requests`."""

    url: str

    def __init__(self, upstream_url: str, delay: float = 0.0) -> None:
        self.delay = delay
        self.requests: list[Request] = []
        self._upstream = urlsplit(upstream_url)
        self._rules: list[_Rule] = []

    def __enter__(self) -> Self:
        listener = socket.create_server((HOST, 0), backlog=1024)
        # The accepted connections inherit this option. Without it, an answer can wait for 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}"
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._listen(listener)])
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set_result(None)
        self._thread.join()

    def inject(
        self, fault: Fault, matches: Callable[[Request], bool], times: int | None = None
    ) -> None:
        """Spoils the next `times` requests that match, or all of them."""
        self._rules.append(_Rule(fault, matches, times))

    def reset(self) -> None:
        """Forgets the log and the faults."""
        self.requests, self._rules = [], []

    async def _listen(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._serve, sock=listener, backlog=1024, limit=1 << 20)
        await asyncio.wrap_future(self._stop)
        server.close()

    def _choose_fault(self, request: Request) -> Fault | None:
        for rule in self._rules:
            if rule.times != 0 and rule.matches(request):
                rule.times = rule.times and rule.times - 1
                return rule.fault
        return None

    async def _serve(self, source: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        """Serves one connection of a client through one connection to the service."""
        endings = (OSError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.suppress(*endings), contextlib.closing(client):
            address = self._upstream.hostname, self._upstream.port
            answers, service = await asyncio.open_connection(*address, limit=1 << 20)
            with contextlib.closing(service):
                while await self._exchange(source, client, answers, service):
                    await client.drain()

    async def _exchange(
        self,
        source: asyncio.StreamReader,
        client: asyncio.StreamWriter,
        answers: asyncio.StreamReader,
        service: asyncio.StreamWriter,
    ) -> bool:
        """Serves one request, and tells whether the connection stays open."""
        head, (method, target, *_), headers = await _read_head(source)
        body = await _read_body(source, headers)
        path, _mark, query = target.partition("?")
        request = Request(
            method, unquote(path[1:].partition("/")[2]), dict(parse_qsl(query)), headers
        )
        request.fault = fault = self._choose_fault(request)
        self.requests.append(request)
        if self.delay:
            await asyncio.sleep(self.delay)
        if fault in _REFUSALS:
            client.write(_refusal(*_REFUSALS[fault], request))
            return True
        if fault != "silent":
            service.write(head + body)
            head, (_version, status, *_), headers = await _read_head(answers)
            body = (
                b"" if method == "HEAD" or status == "304" else await _read_body(answers, headers)
            )
            body = body[: len(body) // 2] if fault else body
            request.sent = len(body)
            client.write(head + body)
        if fault in ("silent", "stall"):
            await source.read()
        return fault is None


def _refusal(status: str, code: str, request: Request) -> bytes:
    """The error quotes the request's headers, as Amazon's does for a wrong signature."""
    body = f"<Error><Code>{code}</Code><Message>{request.headers}</Message></Error>".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    return head if request.method == "HEAD" else head + body


async def _read_head(stream: asyncio.StreamReader) -> tuple[bytes, list[str], dict[str, str]]:
    """Returns the head as it came, the words of its first line, and its headers."""
    head = await stream.readuntil(b"\r\n\r\n")
    first, *lines = head[:-4].decode("latin-1").split("\r\n")
    fields = (line.partition(":") for line in lines)
    return head, first.split(), {name.lower(): value.strip() for name, _, value in fields}


async def _read_body(stream: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    """Returns the body as it came, with the framing of any chunks."""
    if headers.get("transfer-encoding") != "chunked":
        return await stream.readexactly(int(headers.get("content-length", 0)))
    pieces: list[bytes] = []
    while True:
        line = await stream.readline()
        size = int(line, 16)
        pieces += line, await stream.readexactly(size + 2)
        if size == 0:
            return b"".join(pieces)
