import pytest

from stockade.policy import engine
from stockade.policy.engine import Document
from tests.policy.texts import apply_fix, profile


def remarks(rules, **more):
    result = engine.lint(profile(rules, **more))
    assert result.ok, result.diagnostics
    return result.diagnostics


@pytest.mark.parametrize(
    ("rules", "code", "message"),
    [
        (
            "/a/b r,\ndeny /a/* r,",
            "dead-rule",
            "this rule has no effect: all of it is denied by line 3",
        ),
        (
            "signal send,\ndeny signal,",
            "dead-rule",
            "this rule has no effect: all of it is denied by line 3",
        ),
        ("/a rw,\ndeny /* w,", "dead-permission", "writing is never allowed: see line 3"),
        (
            "/a/{b,c} r,\n/a/b r,\n/a/c* rw,\n/a/b k,",
            "redundant-rule",
            "all of this is already allowed by line 2",
        ),
        (
            "network tcp,\nnetwork stream,",
            "redundant-rule",
            "all of this is already allowed by line 3",
        ),
        ("/a/../b r,", "matches-nothing", "`/a/../b` matches no path"),
        ("/a[^b]c r,", "wide-glob", "`[^...]` also matches `/`, so this rule covers `/a/c`"),
        ('"/[!a]" r,', "wide-glob", "`[!...]` does not negate a set"),
        (
            "/var/log** r,",
            "wide-glob",
            "this also covers every longer name that starts with `/var/log`, and all below those",
        ),
        (
            "/a l -> /b,",
            "ignored-target",
            "AppArmor 3 ignores `->` here, and so does Stockade: any link target is covered",
        ),
        ("deny file,", "not-portable", "apparmor_parser refuses `deny file,`"),
        ("/a Ux,", "dangerous-grant", "`Ux` runs the program unconfined"),
        ("/a pux,", "dangerous-grant", "`pux` runs the program unconfined if it has no profile"),
        (
            "capability sys_admin,",
            "dangerous-grant",
            "this rule lets the container use capability sys_admin",
        ),
        (
            "/proc/sys/kernel/c* w,",
            "dangerous-grant",
            "this rule lets the container write /proc/sys/kernel/core_pattern",
        ),
        (
            "/run/*.sock rw,",
            "dangerous-grant",
            "this rule lets the container write /run/docker.sock",
        ),
        (
            "change_profile,",
            "dangerous-grant",
            "this rule lets the container change_profile target=unconfined",
        ),
    ],
)
def test_a_remark(rules, code, message):
    (found,) = remarks(rules)
    assert (found.code, found.message) == (code, message)
    assert found.help or code == "redundant-rule"
    for fix in found.fixes:
        assert not engine.lint(apply_fix(profile(rules), fix)).diagnostics


@pytest.mark.parametrize(
    "rules",
    [
        "/a/** r, deny /a/b r,",
        "/a r, priority=-1 deny /a r,",
        "/a/* r, audit /a/b r,",
        "/a/* ix, /a/b Cx -> c, profile c { }",
        "/a/* ix, /a/b Cix,",
        "/a l, link /a -> /b,",
        "/a[^b/]c r,",
        "/run/** w, deny /run/**.sock w,",
    ],
)
def test_nothing_to_remark(rules):
    assert not remarks(rules)


def test_of_two_equal_rules_only_the_later_is_redundant():
    assert [found.line for found in remarks("/a r,\n/a r,")] == [3]


def test_an_include_is_blamed_only_for_what_is_dangerous():
    library = {"i": "/a r, /a r, /b r, capability sys_module, capability sys_admin,"}
    (found,) = remarks("include <i>\ndeny /b r,", library=library)
    assert (found.code, found.file, found.via.line) == ("dangerous-grant", "i", 2)


def test_a_mode_that_does_not_enforce_is_noted():
    (found,) = engine.lint(Document("a", "profile a flags=(complain) { }")).diagnostics
    assert (found.code, found.severity, found.column) == ("not-enforcing", "note", 18)
