"""The manual must list the cases in which ci/histories lets pagesum differ from a server."""

from history_judge.allowed import UNDECIDABLE, UNDETECTABLE
from lib.project import ROOT


def test_the_manual_names_each_allowance():
    manual = (ROOT / "docs/deep.md").read_text()
    assert [it.name for it in UNDETECTABLE + UNDECIDABLE if f"| `{it.name}` |" not in manual] == []
