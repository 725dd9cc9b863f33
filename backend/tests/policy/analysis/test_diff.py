import pytest

from stockade.policy import engine
from stockade.policy.engine import Document
from tests.policy.texts import profile


def examples(changes):
    return [change.witnesses[0]["text"] for change in changes]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/a/{b,c} r,", "/a/c r, r /a/b,"),
        ("/a/** r,", "/a/* r, /a/*/{,**} r,"),
        ("/a rw, deny /a w,", "/a r,"),
        ("network tcp,", "network inet stream, network inet6 stream,"),
        ("signal,", "signal send peer=**, signal receive,"),
        ("/a* ix, /ab Px,", "/ab Px, /ab m, /a{,[^b/]*,b?*} ix,"),
        (
            "mount options in (ro) fstype=a,",
            "mount options=ro fstype=a, mount options=rw fstype=a,",
        ),
    ],
)
def test_a_rewrite_that_changes_nothing_says_so(old, new):
    result = engine.diff(profile(old), profile(new))
    assert (result.equivalent, result.profiles[0].status) == (True, "unchanged")


@pytest.mark.parametrize(
    ("old", "new", "granted", "revoked"),
    [
        ("/etc/hosts r,", "/etc/* r,", ["read /etc/shadow"], []),
        ("/a w,", "/a a,", [], ["write /a"]),
        ("owner /a r,", "/a r,", ["read /a"], []),
        ("/a ix,", "/a mUx,", ["run /a with Ux"], ["run /a with ix"]),
        ("/* ix,", "/* ix, /a Px -> b,", ["run /a with Px -> b"], ["run /a with ix"]),
        ("", "/a ix,", ["map as code /a"], []),
        ("link subset /a -> /b,", "link /a -> /b,", ["link /a to /b without the subset test"], []),
        (
            "capability chown,",
            "capability kill,",
            ["use capability kill"],
            ["use capability chown"],
        ),
        ("", "dbus eavesdrop,", ["dbus eavesdrop bus=system"], []),
    ],
)
def test_what_is_granted_and_revoked(old, new, granted, revoked):
    result = engine.diff(profile(old), profile(new))
    (changed,) = result.profiles
    assert (examples(changed.granted), examples(changed.revoked)) == (granted, revoked)
    assert not result.equivalent


def test_removing_a_deny_grants_through_the_rule_that_stayed():
    (changed,) = engine.diff(profile("/a/* r,\ndeny /a/b r,"), profile("/a/* r,")).profiles
    (granted,) = changed.granted
    assert (granted.rule.text, granted.because[0].text) == ("/a/* r,", "deny /a/b r,")


def test_a_library_alone_can_change_the_meaning():
    old, new = (profile("include <i>", library={"i": rule}) for rule in ("/a r,", "/a rk,"))
    assert examples(engine.diff(old, new).profiles[0].granted) == ["lock /a"]


def test_settings_and_whole_profiles_count_as_changes():
    old = Document("a", "profile a { set rlimit nofile <= 9, }\nprofile gone { /a r, }")
    new = Document("a", "profile a /bin/a flags=(complain) { }\nprofile new { /b r, }")
    kept, added, removed = engine.diff(old, new).profiles
    assert {(s.name, s.old, s.new) for s in kept.settings} == {
        ("rlimit nofile", "9", None),
        ("attachment", None, "/bin/a"),
        ("flags", None, "complain"),
    }
    assert (added.status, examples(added.granted)) == ("added", ["read /b"])
    assert (removed.status, examples(removed.revoked)) == ("removed", ["read /a"])


def test_the_only_profile_may_be_renamed():
    (renamed,) = engine.diff(profile("/a r,", name="old"), profile("/a r,", name="new")).profiles
    assert (renamed.granted, renamed.revoked) == ((), ())
    assert [(s.name, s.old, s.new) for s in renamed.settings] == [("name", "old", "new")]
