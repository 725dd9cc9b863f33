"""Our reading of text beside apparmor_parser's. These need the program, and no corpus."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockade.policy import engine
from stockade.policy.apparmor.globs import escape, matches
from stockade.policy.apparmor.resolver import resolve
from stockade.policy.apparmor.rules import FileRule
from tests.policy import evaluator, real_parser
from tests.policy.texts import printed, profile


def rules_of(document):
    policy = resolve(document)
    assert policy.ok, policy.errors
    return [rule for rule in policy.profiles[0].rules if not rule.implicit]


def their_paths(text, paths):
    expressions = real_parser.expressions(text)
    return {path for path in paths if any(e.fullmatch(path.encode()) for e in expressions)}


def assert_same_paths(document, paths=evaluator.PATHS):
    expected = their_paths(document.text, paths)
    answers = engine.query(document, paths).paths
    assert {path for path in paths if answers[path].other} == expected
    assert their_paths(printed("app", rules_of(document)), paths) == expected
    return expected


@settings(max_examples=80)
@given(evaluator.globs)
def test_a_glob_matches_the_same_paths(glob):
    assert_same_paths(profile(f'"{glob}" r,'))


values = st.lists(
    st.sampled_from(['""', "a", "/a", "/b/", "a/", "//c", "*", "**", "{/a,/b/}", "/*", "[^a]"]),
    min_size=1,
    max_size=3,
).map(" ".join)
uses = st.lists(st.sampled_from(["@{V}", "@{W}", "/", "a", "*", "/**"]), max_size=3).map("".join)


@settings(max_examples=120)
@given(
    values,
    values,
    st.sampled_from(["", "@{V}", "@{V}/", "/@{V}"]),
    st.sampled_from(["/", "@{V}/", "@{W}a"]),
    uses,
    st.booleans(),
)
def test_variables_and_aliases_expand_the_same(first, second, nested, start, rest, alias):
    preamble = f"@{{V}} = {first}\n@{{W}} = {second} {nested}\n" + "alias /a -> /c/," * alias
    assert_same_paths(profile(f"{start}{rest} r,", preamble))


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        (r"/a\040b", "/a b", "/ab"),
        (r'"/a b"', "/a b", "/ab"),
        (r"/\x41\d066", "/AB", "/Ab"),
        (r"/a\*", "/a*", "/ab"),
        (r"/a\052", "/a*", "/ab"),
        (r"/a\\*", "/a\\b", "/a*"),
        (r'"/a\"b"', '/a"b', "/ab"),
        (r"/a\057*", "/a/b", "/a/"),
        (r"/a{b\,c,d}", "/ab,c", "/ab"),
        ("/a,b#c", "/a,b#c", "/a"),
        ("/??", "/é", "/e"),
        (r"/[a\-c]", "/b", "/-"),
        ("/[-a]", "/-", "/b"),
        ("/a[^x]b", "/a/b", "/axb"),
        ('"/[!x]"', "/x", "/y"),
    ],
)
def test_escapes_and_sets(pattern, matching, other):
    assert assert_same_paths(profile(f"{pattern} r,"), [matching, other]) == {matching}


@pytest.mark.parametrize(
    "name", ["/a b", '/a"', "/a\\", "/{a,b}*?[c]", "/a\nb r,\n/c", "/a!,", "/@{x}"]
)
def test_an_escaped_name_stays_one_literal_rule(name):
    text = printed(
        "app", [FileRule(path=escape(name), letters="r"), FileRule(path="/x y", letters="r")]
    )
    assert matches(escape(name), name)
    assert len(rules_of(engine.Document("", text))) == 2
    dump = real_parser.run(text, "-d").stdout
    assert dump.count(b"Name:\t(") == 2


@pytest.mark.parametrize(
    "rule",
    [
        "audit owner /a rwlkm,",
        "other file a /a,",
        "owner file,",
        "/a Pix -> b, /b pux, /c CUx, /d cix, safe /e px, unsafe Cx /f -> g, /h iX, /i pUx,",
        "audit deny /a rwx,",
        "link /a -> /b/**, owner link subset /c -> /d, rl /e -> /f, deny l subset /g -> /h,",
        "capability, deny capability chown setuid,",
        "network inet tcp, network raw, deny network packet, network inet6,",
        "unix (bind, listen) type=stream addr=@a*, unix rw peer=(label=a,addr=none), deny unix,",
        "signal w set=hup set=(rtmin+01 kill) peer={a,b}, deny signal,",
        'ptrace (r, tracedby) peer="a b",',
        "mount fstype={ext4,xfs} options=(ro, nosuid) options in (nodev) /dev/* -> /mnt/**,",
        'mount options=(rw, rslave) -> /, mount "a:b" -> /c/, remount /a/, deny umount /b/,',
        "pivot_root oldroot=/a/ /b/, pivot_root,",
        "change_profile unsafe /a -> b//c, change_profile -> **,",
        "dbus (send) bus=system path=/a member={A,B} peer=(name=a.b label=c), dbus bind name=a,",
        "set rlimit nofile <= 10, set rlimit as <= 1 GB, set rlimit cpu <= 2minutes,",
        "audit { /a r, owner { /b w, } }",
        "if $yes { /a r, } else { /b r, } if not $yes { /c r, } else if defined @{V} { /d r, }",
        "@{V}/x r, signal peer=@{profile_name}, mount -> @{V},",
    ],
)
def test_printed_rules_compile_to_the_same_bytes(rule):
    document = profile(rule, "$yes = true\n@{V} = /v")
    text = printed("app", rules_of(document))
    assert rules_of(engine.Document("", text)) == rules_of(document)
    assert real_parser.binary(text) == real_parser.binary(document.text)


@pytest.mark.parametrize(
    "rules",
    [
        "/a* ix, /*b px,",
        "/a* ix, /b* px,",
        "/a* ix, /ab px,",
        "/{a,b} ix, /a px,",
        "/** ix, /{a,b} px,",
        "/a px, /a Px,",
        "/a px -> b, /a px -> c,",
        "owner /a* ix, other /a* px,",
        "/a* ix, /*b px, deny /** x,",
        "/a* ix, /*b px, /ab ux,",
        "file, /a* px,",
        "/[a] ix, /* px,",
    ],
)
def test_exec_modes_clash_when_they_do_for_the_parser(rules):
    document = profile(rules)
    assert engine.lint(document).ok == real_parser.accepts(document.text)
