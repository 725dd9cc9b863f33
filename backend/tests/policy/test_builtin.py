import pytest

from stockade.policy import engine
from stockade.policy.builtin import examples, runtime_default, starter_library
from stockade.policy.engine import Document
from tests.policy import corpus, real_parser

HOST = Document("runtime-default", runtime_default())


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_an_example_compiles_and_has_the_findings_that_it_is_there_to_show(example):
    document = Document(example.name, example.text, starter_library())
    assert real_parser.accepts(example.text)
    assert not engine.lint(document).diagnostics
    result = engine.check(document, [HOST])
    assert result.complete
    assert all(expectation.result == "met" for expectation in result.expectations)
    expected = {"blocked", "partial", "broad"} if example.name == "node-tuner" else set()
    assert {finding.severity for finding in result.findings} == expected


@pytest.mark.parametrize("abi", ["3.0", "4.0"])
def test_the_whole_starter_library_compiles_and_fits_under_the_default_host(abi):
    text = (
        f"abi <abi/{abi}>,\ninclude <tunables/global>\nprofile a {{\ninclude <abstractions>\n}}\n"
    )
    assert real_parser.accepts(text)
    result = engine.check(Document("a", text, starter_library()), [HOST])
    assert (result.complete, result.findings) == (True, ())


def test_the_default_host_compiles():
    assert real_parser.accepts(runtime_default())


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["docker-default", "containerd-default", "podman-default"])
def test_the_default_host_allows_nothing_that_a_runtime_denies(name, shared, tmp_path):
    path = corpus.APPARMOR / "hosts" / name
    ours = corpus.compiled_text(runtime_default(), tmp_path)["runtime-default"]
    assert not corpus.oracle_conflicts(corpus.oracle().select(corpus.compiled(path)), ours)
    result = engine.check(HOST, [corpus.document(path)])  # for the classes that the oracle lacks
    assert (result.complete, result.findings) == (True, ())
