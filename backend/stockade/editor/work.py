"""What runs in an analysis process on the editor's behalf."""

from collections import Counter
from collections.abc import Sequence

from stockade.core.tables import Json
from stockade.policy import engine
from stockade.policy.engine import Document


def lint_and_check(draft: Document, hosts: Sequence[Document]) -> Json:
    return {
        "diagnostics": engine.lint(draft).to_json()["diagnostics"],
        "check": engine.check(draft, hosts).to_json(),
    }


def count_findings(container: Document, hosts: Sequence[Document]) -> list[Json]:
    """Against each host alone."""
    checks = [engine.check(container, [host]) for host in hosts]
    return [
        {
            "complete": each.complete,
            "not_analysed": sorted({kind for one in each.profiles for kind in one.not_analysed}),
            "counts": Counter(one.severity for one in each.findings),
        }
        for each in checks
    ]
