"""Runs pagesum on the seeds of one history, and remembers what can be used again."""

import hashlib
import json
import pickle
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import TypeVar, cast

from .case import Baseline, Case
from .faults import Fault, draw_fault, list_entries, plant
from .files import copy_tree
from .history import History, build_history
from .judgement import judge
from .oracle import Verdict, consult
from .session import TIME_LIMIT
from .target import Target

# This many consecutive seeds share a history. The first of them has no fault.
SEEDS_PER_HISTORY = 8

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Settings:
    # The program with its first arguments.
    command: list[str]
    scratch: Path
    cache: Path | None
    # Where to leave each seed's target, in a directory named after the seed.
    keep: Path | None
    # Whether to consult the oracle even where its verdict cannot change the result.
    always_consult: bool


@dataclass(frozen=True)
class Result:
    seed: int
    # The class of the failure, or None.
    failure: str | None
    # The name of the allowance, or how pagesum and the oracle agreed.
    remark: str
    account: str


@dataclass(frozen=True)
class Results:
    history: History
    baseline: Baseline
    seeds: list[Result]


def generator_version() -> str:
    """It changes with the code that makes histories and verdicts, so that no cache is outdated."""
    judging = ("allowed", "case", "judgement", "summary")
    sources = sorted(it for it in Path(__file__).parent.glob("*.py") if it.stem not in judging)
    return hashlib.sha256(b"".join(it.read_bytes() for it in sources)).hexdigest()[:12]


def try_history(number: int, seeds: list[int], settings: Settings) -> Results:
    scratch = settings.scratch / str(number)
    scratch.mkdir()
    try:
        store = settings.cache / str(number) if settings.cache else scratch / "store"
        store.mkdir(exist_ok=True)
        sound = scratch / "sound"

        def build() -> tuple[History, Baseline]:
            history = build_history(number, sound, scratch / "w", settings.scratch / "templates")
            if settings.cache:
                shutil.rmtree(store)
                store.mkdir()
                copy_tree(sound, store / "target")
            return history, _baseline(history.target, sound, scratch / "oracle")

        history, baseline = _remembered(store / "history", build)
        if not sound.exists():
            copy_tree(store / "target", sound)
        entries = cache(partial(list_entries, history.target, sound))
        results = []
        for seed in seeds:
            root, fault = scratch / "target", None
            if seed % SEEDS_PER_HISTORY:
                rng = Random(f"fault {seed}")
                fault = draw_fault(rng, entries(), baseline.verdict, sound)
            if settings.keep:
                root = settings.keep / str(seed)
            copy_tree(sound, root, share_files=not settings.keep)
            if fault:
                plant(fault, root)
            ask = partial(_verdict, history.target, baseline, fault, root, scratch / "oracle")
            ask = partial(
                _remembered, store / hashlib.sha256(repr(fault).encode()).hexdigest(), ask
            )
            results.append(
                _try_seed(seed, Case(history.target, baseline, fault, root, ask), settings)
            )
            if not settings.keep:
                shutil.rmtree(root)
        return Results(history, baseline, results)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _remembered(file: Path, compute: Callable[[], Stored]) -> Stored:
    if file.exists():
        return cast(Stored, pickle.loads(file.read_bytes()))
    value = compute()
    file.with_suffix(".new").write_bytes(pickle.dumps(value))
    file.with_suffix(".new").rename(file)
    return value


def _baseline(target: Target, root: Path, scratch: Path) -> Baseline:
    if target.omits_wal:
        verdict = consult(target, root, scratch, with_archive=True)
        return Baseline(verdict, lacks_wal=not target.gives_archive)
    verdict = consult(target, root, scratch, with_archive=target.gives_archive)
    if verdict.lacks_wal and target.kind in ("recovery", "rewound") and not target.gives_archive:
        return Baseline(consult(target, root, scratch, with_archive=True), lacks_wal=True)
    return Baseline(verdict, lacks_wal=False)


def _verdict(
    target: Target, baseline: Baseline, fault: Fault | None, root: Path, scratch: Path
) -> Verdict:
    if baseline.lacks_wal or target.withheld_parts:
        return Verdict("a restore needs WAL or a backup that was not given")
    if not fault:
        return baseline.verdict
    # These faults can move the end of recovery, and the catalogs differ from one end to another.
    moves_end = fault.entry.name.startswith(("pg_wal", "archive/")) or ".signal" in fault.entry.name
    like = None if moves_end or baseline.verdict.objection else baseline.verdict
    return consult(target, root, scratch, with_archive=target.gives_archive, like=like)


def _try_seed(seed: int, case: Case, settings: Settings) -> Result:
    command = [*settings.command, *case.target.arguments(case.root)]
    try:
        ran = subprocess.run(
            command, capture_output=True, text=True, errors="replace", cwd="/", timeout=TIME_LIMIT
        )
        status, output = ran.returncode, ran.stdout
        printed = ran.stdout + ran.stderr
    except subprocess.TimeoutExpired:
        status, output, printed = None, "", ""
    failure, remark = judge(case, status, _first_finding(output))
    lines = [f"fault: {case.fault or 'none'}"]
    if failure or settings.always_consult:
        lines[0] += f" [{case.relation.name}]" if case.relation else ""
        lines.append(f"oracle: {case.verdict.objection or 'accepts'}")
    lines.append(f"pagesum: exit {status} {_first_finding(output, in_full=True)}")
    if settings.keep:
        lines += [f"$ {shlex.join(command)}", printed.rstrip()]
    return Result(seed, failure, remark, "\n".join(lines))


def _first_finding(output: str, in_full: bool = False) -> str:
    """It only labels a failure, and never decides whether there is one."""
    try:
        report = json.loads(output)
    except ValueError:
        return "no JSON"
    for name in ("damaged", "discrepancies", "errors", "replay", "undecided"):
        for finding in report.get(name) or ():
            keys = ["kind", "reason", *["path", "detail", "message"] * in_full]
            return " ".join(str(finding[key]) for key in keys if finding.get(key))
    return str(report.get("outcome"))
