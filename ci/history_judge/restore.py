"""Makes a data directory from a backup, as an administrator would."""

import re
import shutil
from pathlib import Path

from .files import COMPRESSORS, copy_tree, links
from .server import Server, run
from .session import Refused
from .target import Part


def restore(source: Path, parts: list[Part], server: Server) -> None:
    """Creates the server's directory from parts that lie in `source`, which it does not change."""
    if len(parts) == 1:
        _unpack(source, parts[0], server.root)
    else:
        _combine(source, parts, server)
    tablespace_map = server.data / "tablespace_map"
    if tablespace_map.is_file():
        text = tablespace_map.read_bytes()
        for oid, location in parts[-1].locations.items():
            here = links(server.data).get(oid, server.root / "spaces" / oid)
            text = text.replace(f" {location}\n".encode(), f" {here}\n".encode())
        # The server would link to whatever a damaged line names, even another server's directory.
        for named in re.findall(rb"^\d+ (/.*)\n", text, re.MULTILINE):
            if not named.startswith(bytes(server.root / "spaces")):
                raise Refused(f"tablespace_map names an unknown location, {named!r}")
        tablespace_map.write_bytes(text)
    server.data.chmod(0o700)


def restore_command(archive: Path, suffix: str = "") -> str:
    plain = f"cp {archive}/%f %p"
    if not suffix:
        return plain
    return f"{plain} || {COMPRESSORS[suffix]} -dc < {archive}/%f{suffix} > %p"


def _unpack(source: Path, part: Part, root: Path) -> None:
    if not part.is_tar:
        copy_tree(source / part.name, root)
        return
    data = root / "data"
    data.mkdir(parents=True)
    (root / "spaces").mkdir()
    archives = (source / part.name / "data").glob("*.tar*")
    for archive in sorted(archives, key=lambda it: not it.name.startswith("base.")):
        name = archive.name.split(".")[0]
        into = {"base": data, "pg_wal": data / "pg_wal"}.get(name, data / "pg_tblspc" / name)
        if name in part.locations:
            into.parent.mkdir(exist_ok=True)
            into.unlink(missing_ok=True)
            into.symlink_to(root / "spaces" / name)
            into = root / "spaces" / name
        into.mkdir(parents=True, exist_ok=True)
        program = ["-I", COMPRESSORS[archive.suffix]] if archive.suffix in COMPRESSORS else []
        run(["tar", "-x", *program, "-f", archive, "-C", into])
    if (manifest := source / part.name / "data/backup_manifest").exists():
        shutil.copy(manifest, data)


def _combine(source: Path, parts: list[Part], server: Server) -> None:
    (server.root / "spaces").mkdir(parents=True)
    unpacked = server.root / "unpacked"
    for part in parts:
        if part.is_tar:
            _unpack(source, part, unpacked / part.name)
    inputs = [(unpacked if part.is_tar else source) / part.name / "data" for part in parts]
    moves = [f"-T{it}={server.root}/spaces/{oid}" for oid, it in links(inputs[-1]).items()]
    # Without checksums in the manifests, it would otherwise compute them all.
    checksums = f"--manifest-checksums={parts[-1].manifest}"
    server.run("pg_combinebackup", "--no-sync", checksums, *moves, "-o", server.data, *inputs)
    shutil.rmtree(unpacked, ignore_errors=True)
