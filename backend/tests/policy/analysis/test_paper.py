"""The programs that the Security Namespace paper (Sun et al., 2018) names as conflicting."""

import pytest

from stockade.policy import engine
from tests.policy import corpus

pytestmark = [pytest.mark.corpus, pytest.mark.slow, pytest.mark.usefixtures("shared")]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("apache-container", "/**/.htaccess r,"),
        ("firefox-container", "/**/ r,"),
        ("usr.bin.chromium-browser", "/**/ r,"),
    ],
)
def test_the_programs_of_the_paper_conflict_with_its_host(name, rule):
    paper = corpus.APPARMOR / "paper"
    app, host = (corpus.document(paper / file, paper / "include") for file in (name, "apache-host"))
    result = engine.check(app, [host])
    assert result.complete
    assert rule in [
        " ".join(finding.rule.text.split()) for finding in result.findings if finding.kind == "file"
    ]
    assert sum(finding.severity != "implicit" for finding in result.findings) <= 20
