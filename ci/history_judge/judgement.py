"""Decides whether pagesum's exit status is right for a case."""

from .allowed import why_undecidable, why_undetectable
from .case import Case


def judge(case: Case, status: int | None, finding: str) -> tuple[str | None, str]:
    """The class of the failure if there is one, and otherwise the reason why there is none."""
    kind, fault = case.target.kind, case.fault
    what = f"{fault.kind} {fault.action}" if fault else "no fault"
    if status == 1 and fault:
        return None, "exit 1 with a fault"
    if status == 1 and case.baseline.verdict.objection:
        return None, "exit 1, and the oracle rejects the target without a fault"
    if status == 1:
        return f"false alarm: {kind}: {finding}", ""
    if status == 2 and (allowance := why_undecidable(case)):
        return None, allowance.name
    if status == 2:
        return f"exit 2: {finding}", ""
    if status != 0:
        return "no exit in time" if status is None else f"exit {status}", ""
    if not case.verdict.objection:
        return None, "exit 0, and the oracle accepts"
    if allowance := why_undetectable(case):
        return None, allowance.name
    if case.lost_unmarked_tail:
        what = "tail of a table, to which only an index refers"
    if case.is_incomplete or case.baseline.verdict.objection:
        what = f"{kind} that {'is incomplete' if case.is_incomplete else 'its history has damaged'}"
    return f"missed: {what}", ""
