import csv

import pytest

from stockade.policy import engine
from stockade.policy.engine import Document
from tests.policy import corpus

pytestmark = [pytest.mark.corpus, pytest.mark.slow]

# The lexer of apparmor_parser refuses `+` straight after a leading variable; we read it as text.
ACCEPTED_ON_PURPOSE = {"vars/vars_file_evaluation_8.sd"}


def test_upstream_cases_get_the_verdict_that_upstream_expects(shared):
    folder = corpus.APPARMOR / "simple_tests"
    files = corpus.library(folder)
    library = {name: text for name, text in files.items() if "include" in name}
    library |= {f"./simple_tests/{name}": text for name, text in library.items()}
    cases = list(csv.DictReader(files["INDEX.tsv"].splitlines(), delimiter="\t"))
    wrong = [
        case
        for case in cases
        if engine.lint(Document(case["file"], files[case["file"]], library)).ok
        != (case["expected"] == "PASS")
    ]
    for expected, least in (("PASS", 0.98), ("FAIL", 0.95)):
        total = sum(case["expected"] == expected for case in cases)
        assert 1 - sum(case["expected"] == expected for case in wrong) / total >= least
    # The rest are cases that upstream's own parser fails, and includes through `..`.
    unexplained = {c["file"] for c in wrong if not c["flag"] and "../" not in files[c["file"]]}
    assert unexplained == ACCEPTED_ON_PURPOSE
