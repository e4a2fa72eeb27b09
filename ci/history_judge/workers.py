"""Sets up the processes that run histories, which must be able to own a server."""

import os
from pathlib import Path

from lib import postgres, project


def build_program() -> Path:
    """Builds what `cargo test` builds, so that nothing is compiled again after it."""
    messages = project.cargo_messages(["cargo", "test", "--no-run"], {})
    programs = (it for it in messages if it.get("executable") and not it["profile"]["test"])
    return next(Path(it["executable"]) for it in programs if it["target"]["name"] == "pagesum")


def servers_directory(path: Path | None) -> Path | None:
    """Creates a directory that the workers may write to."""
    if path:
        path.mkdir(parents=True, exist_ok=True)
        if os.geteuid() == 0:
            os.chown(path, postgres.NOBODY, postgres.NOBODY)
    return path and path.resolve()


def become_servers_owner() -> None:
    os.umask(0o077)
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(postgres.NOBODY)
        os.setuid(postgres.NOBODY)
