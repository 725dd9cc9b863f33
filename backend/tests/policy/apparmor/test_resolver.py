import pickle

import pytest

from stockade.policy import engine
from stockade.policy.apparmor.resolver import resolve
from stockade.policy.engine import Document
from tests.policy.texts import profile


def texts(document):
    policy = resolve(document)
    assert policy.ok, policy.errors
    return [rule.text() for rule in policy.profiles[0].rules if not rule.implicit]


@pytest.mark.parametrize(
    "name",
    [
        '"/etc/shadow"',
        "</etc/shadow>",
        "<../secret>",
        '"a/../../secret"',
        "/etc/apparmor.d/../shadow",
    ],
)
def test_an_include_cannot_leave_the_library(name):
    library = dict.fromkeys(["/etc/shadow", "../secret", "secret", "etc/shadow"], "/leak r,")
    (error,) = resolve(profile(f"include {name}", library=library)).errors
    assert error.code == "include-outside-library"
    optional = resolve(profile(f"include if exists {name}", library=library))
    assert [found.severity for found in optional.diagnostics] == ["warning"]
    assert optional.profiles[0].rules == ()


@pytest.mark.parametrize(
    "line", ["include <a/b>", '#include "a/b"', 'include "/etc/apparmor.d/a/b"', "include <a>"]
)
def test_ways_to_name_a_library_file(line):
    assert texts(profile(line, library={"a/b": "/x r,"})) == ["/x r,"]


def test_a_folder_include_skips_leftovers_and_subfolders():
    names = ["b", "a", ".hidden", "README", "a~", "a.dpkg-old", "sub/c"]
    library = {f"d/{name}": f'"/{name}" r,' for name in names} | {"empty/": ""}
    document = profile("include <d>\ninclude <empty>\n# include <not-a-directive>", library=library)
    assert texts(document) == ["/a r,", "/b r,"]


def test_each_profile_reads_a_file_once():
    library = {"a": "include <b>\n/a r,", "b": "include <a>\n/b r,"}
    policy = resolve(profile("include <a>\ninclude <b>\n^hat { include <a> }", library=library))
    assert [sum(not rule.implicit for rule in p.rules) for p in policy.profiles] == [2, 2]


def test_the_same_text_is_resolved_again_when_its_library_changes():
    text = "include <vars>\nprofile a {\ninclude <rules>\ninclude if exists <local>\n}"
    library = {"vars": "@{V} = /one", "rules": "@{V} r,"}
    assert texts(Document("a", text, library)) == ["/one r,"]
    library["vars"] = "@{V} = /two"
    assert texts(Document("a", text, library)) == ["/two r,"]
    library["local"] = "/three r,"
    assert texts(Document("a", text, library)) == ["/two r,", "/three r,"]


@pytest.mark.parametrize("rule", ["/@{profile_name} r,", "/@{V} r,", r"/\100{profile_name} r,"])
def test_a_shared_include_gets_the_name_of_each_profile(rule):
    preamble = "@{V} = @{profile_name}" * ("V" in rule)
    for name in ("one", "two"):
        assert texts(profile("include <i>", preamble, name, {"i": rule})) == [f"/{name} r,"]


@pytest.mark.parametrize(
    ("preamble", "rule", "expected"),
    [
        ("@{A} = @{B}\n@{B} = x\n@{B} += y", "/@{A} r,", "/{x,y} r,"),
        ("@{A} = x\n@{A} ?= y", "/@{A} r,", "/x r,"),
        ("@{A} = x\n@{A} := y", "/@{A} r,", "/y r,"),
        ("@{A} = /a/ /b/", "@{A}/c r,", "/{a,b}/c r,"),
        ("@{A} = x y", 'if "x" in @{A} and not (1 > 2) { /y r, } else { /n r, }', "/y r,"),
        ("@{A} = 10", "if @{A} < 9 { /a r, } else if @{A} == 10 { /b r, } else { /c r, }", "/b r,"),
        ("", "priority=5 audit deny { /a x, }", "priority=5 audit deny /a x,"),
        (
            "",
            "network (bind) inet tcp ip=::0001 port=1-9,",
            "network (bind) inet tcp ip=::1 port=1-9,",
        ),
        ("", "mqueue rw type=posix /q,", "mqueue (read, write) type=posix /q,"),
        ("", "allow io_uring sqpoll label=a,", "io_uring (sqpoll) label=a,"),
        ("", "deny userns create,", "deny userns create,"),
        ("", "all,", "all,"),
    ],
)
def test_the_newer_language(preamble, rule, expected):
    assert texts(profile(rule, preamble)) == [expected]
    assert texts(profile(expected)) == [expected]


def test_hats_and_children_are_named_after_their_parent():
    text = "/bin/a { ^hat { } profile child /bin/c flags=(complain) { /@{exec_path}x r, } }"
    found = engine.lint(Document("a", text)).profiles
    assert [(p.name, p.kind, p.attachment, p.flags) for p in found] == [
        ("/bin/a", "profile", "/bin/a", ()),
        ("/bin/a//hat", "hat", None, ()),
        ("/bin/a//child", "child", "/bin/c", ("complain",)),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.rstrip("\n"),
        lambda text: text + "# caf\udce9",
    ],
)
def test_a_file_means_the_same_however_it_was_saved(saved):
    def rules(change):
        text = "@{A} = /a\nprofile a {\n  #include <i>\n  @{A} r, # why\n}\n"
        policy = resolve(Document("a", change(text), {"i": change("capability chown,\n")}))
        assert policy.ok
        return [(rule, rule.source.line, rule.source.column) for rule in policy.profiles[0].rules]

    assert rules(saved) == rules(str)


def test_symbols_lead_to_definitions_even_beside_an_error():
    library = {"vars": "\n@{A} = /a", "d/one": "", "d/two": ""}
    document = profile(
        "include <d>\n/broken", "include <vars>\n@{A} += /b\n$on = true", library=library
    )
    symbols = engine.symbols(document)
    variable, boolean = symbols.variables
    assert (variable.name, variable.values, boolean.name) == ("@{A}", ("/a", "/b"), "$on")
    assert [(at.file, at.line) for at in variable.definitions] == [("vars", 2), ("app", 2)]
    assert [(use.span.line, use.files) for use in symbols.includes] == [
        (1, ("vars",)),
        (5, ("d/one", "d/two")),
    ]


def test_documents_and_answers_cross_between_processes():
    document, outer = profile("/a rw,\n# expect deny r /a"), profile("/a r,", name="host")
    for value in (
        document,
        engine.lint(document),
        engine.check(document, [outer]),
        engine.query(document, ["/a"]),
        engine.diff(outer, document),
        engine.symbols(document),
        engine.format(document),
    ):
        assert pickle.loads(pickle.dumps(value)) == value
