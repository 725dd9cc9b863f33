"""Conflicts in the classes beyond files, capabilities and socket families."""

import pytest

from stockade.policy import engine
from stockade.policy.engine import Document
from tests.policy.texts import findings, host, profile

OWN_ONLY = "signal peer=host, signal receive peer=unconfined, ptrace peer=@{profile_name},"


@pytest.mark.parametrize(
    ("rule", "host_rules", "kind", "severity", "example"),
    [
        ("mount,", "deny mount,", "mount", "blocked", "mount /mnt/ source=tmpfs fstype=tmpfs"),
        (
            "mount fstype={tmpfs,proc} -> /a/,",
            "mount fstype=tmpfs,",
            "mount",
            "partial",
            "mount /a/ source=tmpfs fstype=proc",
        ),
        (
            "mount options in (ro, nosuid) fstype=a b -> /c/,",
            "mount options=ro, mount options=rw, mount options=nosuid,",
            "mount",
            "partial",
            "mount /c/ source=b fstype=a options=ro,nosuid",
        ),
        (
            "mount options=(rw, rbind) /a/ -> /b/,",
            "mount options=bind,",
            "mount",
            "blocked",
            "mount /b/ source=/a/ options=rbind",
        ),
        (
            "mount options=make-slave -> /,",
            "mount fstype=**,",
            "mount",
            "blocked",
            "mount / options=slave",
        ),
        (
            "remount /,",
            "mount, deny mount options=(ro, remount) -> /,",
            "mount",
            "partial",
            "mount / options=ro,remount",
        ),
        ("umount /a/**,", "umount /a/b/,", "umount", "partial", "umount /a/example"),
        ("pivot_root /a/,", "mount,", "pivot_root", "blocked", "pivot_root /a/ old_root=/mnt/old/"),
        ("signal,", OWN_ONLY, "signal", "broad", "send signal term to unconfined"),
        (
            "signal send peer=unconfined,",
            OWN_ONLY,
            "signal",
            "blocked",
            "send signal term to unconfined",
        ),
        ("signal send peer=host,", OWN_ONLY, "signal", "blocked", "send signal term to host"),
        (
            "signal send peer={app,other},",
            OWN_ONLY,
            "signal",
            "partial",
            "send signal term to other",
        ),
        (
            "signal send peer=app,",
            "signal, deny signal set=kill peer=host,",
            "signal",
            "partial",
            "send signal kill to app",
        ),
        (
            "signal send peer=app,",
            "signal peer=app,",
            "signal",
            "blocked",
            "send signal term to app",
        ),
        ("ptrace trace peer=gdb,", OWN_ONLY, "ptrace", "blocked", "ptrace trace peer=gdb"),
        (
            "unix bind type=dgram addr=@a,",
            "network, deny unix addr=@*,",
            "unix",
            "blocked",
            "unix bind addr=@a type=dgram",
        ),
        (
            "unix send peer=(label=a),",
            "unix peer=(label=host),",
            "unix",
            "blocked",
            "unix send addr=none peer_addr=none peer=a type=stream",
        ),
        (
            "unix,",
            "network inet,",
            "network",
            "blocked",
            "open a socket of family unix and type stream",
        ),
        (
            "network inet tcp port=80-90,",
            "network, deny network bind port=85,",
            "network",
            "partial",
            "network bind inet stream ip=192.0.2.1 port=85",
        ),
        (
            "network connect inet tcp peer=(ip=10.0.0.1 port=53),",
            "network peer=(port=1024-65535),",
            "network",
            "blocked",
            "network connect inet stream ip=192.0.2.1 port=80 peer_ip=10.0.0.1 peer_port=53",
        ),
        (
            "link /a -> /b/**,",
            "file, deny link /a -> /b/key,",
            "file",
            "partial",
            "link /a to /b/key",
        ),
        ("/bin/a Ux,", "file,", "exec", "partial", "run /bin/a with Ux"),
        ("/bin/a PUx,", "file,", "exec", "partial", "run /bin/a with PUx"),
        ("/bin/a Px -> absent,", "file,", "exec", "blocked", "run /bin/a with Px -> absent"),
        ("/bin/{a,b} Cx, profile c /bin/a { }", "file,", "exec", "partial", "run /bin/b with Cx"),
        ("/bin/a Px,", "file, deny /bin/a x,", "file", "blocked", "run /bin/a"),
        (
            "change_profile -> other,",
            "file,",
            "change_profile",
            "blocked",
            "change_profile target=other",
        ),
        (
            "change_profile -> app//c, profile c { }",
            "file, deny change_profile,",
            "change_profile",
            "blocked",
            "change_profile target=app//c",
        ),
        (
            "dbus bind bus=system name=a,",
            "dbus send,",
            "dbus",
            "blocked",
            "dbus bind bus=system name=a",
        ),
        ("mqueue read /q,", "mqueue type=sysv,", "mqueue", "blocked", "mqueue read name=/q"),
        ("io_uring sqpoll,", "io_uring override_creds,", "io_uring", "blocked", "io_uring sqpoll"),
        ("userns,", "all, deny userns,", "userns", "blocked", "userns create"),
    ],
)
def test_a_conflict(rule, host_rules, kind, severity, example):
    (finding,) = findings(rule, host_rules)
    assert (finding.kind, finding.severity) == (kind, severity)
    assert finding.witnesses[0]["text"] == example


@pytest.mark.parametrize(
    ("rule", "host_rules"),
    [
        ("mount fstype=tmpfs options=(rw, nosuid) -> /tmp/,", "mount options in (ro, nosuid),"),
        ("mount options=(ro, remount) -> /a/,", "remount /*/,"),
        ("mount options=(ro, bind) /a/ -> /b/,", "mount options=(rw, bind),"),
        ("signal peer=@{profile_name}, ptrace peer=app,", OWN_ONLY),
        ("signal peer=app//*, profile c { signal peer=app, }", f"file, {OWN_ONLY}"),
        ("signal, deny signal send,", "signal receive,"),
        ("signal peer=app,", "signal, deny signal peer=app,"),
        ("unix bind addr=@a,", "network unix,"),
        ("network inet tcp port=443,", "network inet port=400-500,"),
        ("/bin/a Ux,", "file, /bin/a Ux,"),
        ("/bin/a Pix, /bin/b Cx -> c, /bin/c Px -> app, profile c { }", "file,"),
        ("/bin/* Cx, /bin/b ix, deny /bin/{[^ab],??*} x, profile c /bin/a { }", "file,"),
        ("change_profile -> app//c, profile c { }", "file,"),
        ("all,", "all,"),
    ],
)
def test_no_conflict(rule, host_rules):
    assert not findings(rule, host_rules)


def test_a_witness_says_when_its_peer_is_the_container_itself():
    witnesses = [findings(f"ptrace read peer={peer},", "")[0].witnesses[0] for peer in ("app", "b")]
    assert [witness.get("own_peer") for witness in witnesses] == [True, None]


def test_a_class_that_the_host_does_not_mediate_is_named():
    document = profile("dbus, userns, /a r,")
    (older,) = engine.check(document, [host("file,", "abi <abi/3.0>,")]).profiles
    assert (older.not_analysed, older.findings) == (("dbus", "userns"), ())
    (newer,) = engine.check(document, [host("file,", "abi <abi/4.0>,")]).profiles
    assert (newer.not_analysed, [f.kind for f in newer.findings]) == (("dbus",), ["userns"])


@pytest.mark.parametrize(
    ("comment", "result", "message", "decided_by"),
    [
        ("allow r /etc/hosts", "met", "All of this is allowed.", []),
        ("allow owner w /tmp/**", "met", "All of this is allowed.", []),
        ("allow w /tmp/a", "broken", "The container cannot write /tmp/a.", []),
        (
            "allow r /etc/*",
            "broken",
            "The container cannot read /etc/shadow.",
            ["deny /etc/shadow r,"],
        ),
        ("deny /etc/shadow rw, # why", "met", "None of this is allowed.", []),
        ("deny x /**", "broken", "The container can run /bin/sh.", ["/bin/sh ix,"]),
        ("deny capability sys_admin", "met", "None of this is allowed.", []),
        (
            "deny capability",
            "broken",
            "The container can use capability chown.",
            ["capability chown sys_admin,"],
        ),
        ("allow signal peer=@{profile_name}", "met", "All of this is allowed.", []),
        (
            "deny r /etc/../a",
            "broken",
            "This names no access that can occur, so it proves nothing.",
            [],
        ),
        ("deny mount", "met", "None of this is allowed.", []),
    ],
)
def test_expectations_are_judged_on_both_layers(comment, result, message, decided_by):
    rules = "/etc/* r, owner /tmp/** w, /bin/sh ix, capability chown sys_admin, signal, mount,"
    outer = host("file, deny /etc/shadow r, capability chown, signal peer=host,")
    (found,) = engine.check(profile(f"{rules}\n# expect {comment}"), [outer]).expectations
    assert (found.result, found.message) == (result, message)
    assert [source.text for source in found.decided_by] == decided_by


def test_an_expectation_belongs_to_the_profile_around_it_or_else_the_first():
    text = "# expect allow r /a\nprofile a {\n/a r,\n^hat {\n# expect allow r /a\n}\n}"
    profiles = engine.check(Document("a", text), []).profiles
    assert [[e.result for e in p.expectations] for p in profiles] == [["met"], ["broken"]]
