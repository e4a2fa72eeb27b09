"""Composes a history from its number, and leaves the target in a directory."""

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from random import Random

from . import events
from .files import move_tree
from .initial import MAJORS
from .session import Refused
from .target import Target
from .world import World

# The weights of the events before the last one. pg_upgrade is rare because it takes seconds.
EARLIER: dict[events.Event, int] = {
    events.stop: 2,
    events.crash: 3,
    events.standby: 4,
    events.rewind: 2,
    events.backup: 3,
    events.recovery: 3,
    events.reset_wal: 4,
    events.upgrade: 1,
}
# The last events take turns, as the versions do. These two lengths have no common factor, so
# consecutive histories go through every pair.
LAST: tuple[events.Event, ...] = (
    *(events.stop, events.backup, events.crash, events.backup, events.standby, events.rewind),
    *(events.backup, events.recovery, events.stop, events.backup, events.recovery, events.backup),
    *(events.crash, events.reset_wal, events.backup, events.standby, events.backup, events.rewind),
    *(events.stop, events.backup, events.recovery, events.backup, events.upgrade),
)


@dataclass(frozen=True)
class History:
    target: Target
    events: list[str]
    story: list[str]


def build_history(number: int, root: Path, scratch: Path, templates: Path) -> History:
    """Creates `root` for the target. It must be on the same file system as `scratch`."""
    rng = Random(f"history {number}")
    earlier = rng.choices(list(EARLIER), list(EARLIER.values()), k=rng.choice([0, 1, 1, 2, 3]))
    scratch.mkdir()
    world = World(scratch, templates, rng, MAJORS[number % len(MAJORS)])
    try:
        with contextlib.closing(world):
            world.begin()
            for event in earlier:
                world.work()
                event(world, False)
                if world.chance(0.8):
                    world.release_wal()
            world.work()
            target = LAST[number % len(LAST)](world, True)
    except Refused as error:
        raise Refused("\n".join([str(error), *world.story])) from error
    assert target
    world.note(f"target: {target.kind}")
    root.mkdir()
    for part in target.parts:
        for other in (scratch / part.name).iterdir():
            if other.name not in ("data", "spaces"):
                shutil.rmtree(other) if other.is_dir() else other.unlink()
        move_tree(scratch / part.name, root / part.name)
    if target.kind not in ("stopped", "crashed", "standby"):
        world.archive.rename(root / "archive")
    shutil.rmtree(scratch)
    return History(target, world.events, world.story)
