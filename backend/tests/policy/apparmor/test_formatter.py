import re

import pytest

from stockade.policy import engine
from stockade.policy.apparmor.resolver import resolve
from stockade.policy.engine import Document
from tests.policy import corpus


def test_layout_is_evened_out_and_comments_stay():
    text = """\ufeff

# About it.
@{A}  =  /a \\
 /b # two


profile  a # header
{   # opening

\t/a\\ \\ b    r  ,/c w, #  kept  as  it  is
"/x   y" r,
      dbus send
 bus=system,
if defined @{A} { /d r, }
else {
}
    ^hat { }

} # end"""
    expected = """\
# About it.
@{A} = /a \\
    /b  # two

profile a {  # header
  # opening

  /a\\ \\ b r,
  /c w,  #  kept  as  it  is
  "/x   y" r,
  dbus send
      bus=system,
  if defined @{A} {
    /d r,
  } else {
  }
  ^hat {
  }
}  # end
"""
    text = text.replace("/c w,", " /c w,").replace("\n", "\r\n")
    assert engine.format(Document("a", text)).text == expected
    assert not engine.format(Document("a", expected)).changed


def test_a_block_needs_no_qualifier():
    assert engine.format(Document("a", "/a { { /b r, } }")).text == "/a {\n  {\n    /b r,\n  }\n}\n"


def test_text_with_an_error_is_left_alone():
    result = engine.format(Document("a", "profile a {\n/a z,\n}"))
    assert (result.text, result.changed) == ("profile a {\n/a z,\n}", False)
    assert result.diagnostics


def visible(text):
    return re.sub(r"[\s{]", "", text)


@pytest.mark.corpus
def test_every_file_of_the_corpus_keeps_its_words_and_meaning(shared):
    cases = corpus.library(corpus.APPARMOR / "simple_tests")
    debian = corpus.library(corpus.BASE, corpus.BASE.parent / "extra-profiles")
    formatted = 0
    for library in (cases, debian):
        for name, text in library.items():
            result = engine.format(Document(name, text))
            if result.diagnostics:
                continue
            formatted += 1
            assert visible(result.text) == visible(text), name
            assert not engine.format(Document(name, result.text)).changed, name
            before, after = (resolve(Document(name, t, library)) for t in (text, result.text))
            assert [p.rules for p in after.profiles] == [p.rules for p in before.profiles], name
    assert formatted > 1_700
