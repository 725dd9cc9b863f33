"""Grades, witnesses, fingerprints and fixes of file, capability and network findings."""

import pytest

from stockade.policy import engine
from stockade.policy.engine import Document
from tests.policy.texts import apply_fix, findings, host, profile, underlined

HOST = """file, capability, network,
deny /proc/sys/** w,
deny /sys/firmware/** rwl,
deny capability sys_module,
deny network alg,
deny network inet raw,"""


@pytest.mark.parametrize(
    ("rule", "severity", "permissions", "example"),
    [
        ("/proc/sys/vm/swappiness rw,", "blocked", ("w", "a"), "write /proc/sys/vm/swappiness"),
        ("/proc/sys/net/** w,", "blocked", ("w", "a"), "write /proc/sys/net/core/somaxconn"),
        ("/sys/** r,", "partial", ("r",), "read /sys/firmware/dmi/tables/DMI"),
        (
            "owner /proc/** a,",
            "partial",
            ("a",),
            "append to /proc/sys/kernel/core_pattern as its owner",
        ),
        ("/**.pcap r,", "broad", ("r",), "read /sys/firmware/example.pcap"),
        ("/{,**} r,", "broad", ("r",), "read /sys/firmware/dmi/tables/DMI"),
        ("link /sys/firmware/a -> /b,", "blocked", ("l",), "link /sys/firmware/a to /b"),
        ("capability chown sys_module,", "blocked", ("sys_module",), "use capability sys_module"),
        ("capability,", "broad", ("sys_module",), "use capability sys_module"),
        ("network alg,", "blocked", ("alg",), "open a socket of family alg and type stream"),
        ("network inet,", "partial", ("inet",), "open a socket of family inet and type raw"),
        ("network raw,", "broad", ("inet", "alg"), "open a socket of family inet and type raw"),
    ],
)
def test_grade_and_witness(rule, severity, permissions, example):
    (finding,) = findings(rule, HOST)
    assert (finding.severity, finding.permissions) == (severity, permissions)
    assert finding.witnesses[0]["text"] == example


@pytest.mark.parametrize(
    "rules",
    [
        "/proc/sys/** r,",
        "/sys/** r, deny /sys/firmware/** r,",
        "/sys/firmware r, /sys/firmware/ r,",
        "/sys/firmware/../x r,",
        "network tcp, network, deny network alg, deny network raw,",
    ],
)
def test_no_finding(rules):
    assert not findings(rules, HOST)


def test_a_finding_as_json():
    (finding,) = findings("/etc/* r,\n  /sys/firmware/a r,", HOST)
    json = finding.to_json()
    assert json["class"] == "file"
    assert json["rule"] == {
        "file": "app",
        "line": 3,
        "column": 3,
        "end_line": 3,
        "end_column": 21,
        "text": "/sys/firmware/a r,",
    }
    assert [(rule["file"], rule["line"]) for rule in json["denied_by"]] == [("host", 4)]
    assert json["witnesses"] == [
        {
            "path": "/sys/firmware/a",
            "permission": "r",
            "owner": False,
            "text": "read /sys/firmware/a",
        }
    ]
    assert json["summary"] == "The host denies reading on every path of this rule."


def test_a_host_that_says_nothing_denies():
    (finding,) = findings("/srv/** r,", "/srv/www/** r,")
    assert (finding.severity, finding.denied_by, finding.hosts) == ("partial", (), ("host",))


def test_hosts_apply_together():
    (finding,) = findings("/{a,b} r,", "file, deny /a r,", "file, deny /b r,")
    assert (finding.severity, finding.hosts) == ("blocked", ("host", "host1"))


def test_a_host_file_with_several_profiles_needs_a_name():
    hosts = [Document("hosts", "profile open { file, }\nprofile shut { }")]
    assert [found.code for found in engine.check(profile("/a r,"), hosts).diagnostics] == [
        "choose-profile"
    ]
    assert not engine.check(profile("/a r,"), hosts, "open").findings
    assert engine.check(profile("/a r,"), hosts, "shut").findings
    assert not engine.check(profile("/a r,"), hosts, "absent").complete


def test_the_rules_that_the_compiler_adds_are_implicit():
    result = engine.check(profile("^hat { }"), [host("file, deny /proc/[^1-9]** w,")])
    assert [p.name for p in result.profiles] == ["app", "app//hat"]
    for (finding,) in (p.findings for p in result.profiles):
        assert (finding.severity, finding.rule.text, finding.permissions) == (
            "implicit",
            "^hat",
            ("w",),
        )
        assert not finding.fixes


def test_default_allow_allows_what_no_rule_mentions():
    lenient = Document("host", "profile host flags=(default_allow) { deny /a r, }")
    assert [
        f.rule.text for f in engine.check(profile("/a r, /b r, mount,"), [lenient]).findings
    ] == ["/a r,"]
    kinds = {finding.kind for finding in engine.check(lenient, [host(HOST)]).findings}
    assert kinds >= {"file", "capability", "network", "mount"}


def test_an_alias_copy_is_part_of_its_rule():
    document = profile("/data/** r,", "alias /data/ -> /sys/firmware/,")
    (finding,) = engine.check(document, [host(HOST)]).findings
    assert (finding.rule.text, finding.severity) == ("/data/** r,", "partial")


def test_a_rule_of_an_include_is_reported_with_the_include_line():
    document = profile("include <a>", library={"a": "include <b>", "b": "\n/sys/firmware/a r,"})
    (finding,) = engine.check(document, [host(HOST)]).findings
    assert (finding.rule.file, finding.rule.line) == ("b", 2)
    assert underlined(document.text, finding.via) == "include <a>"
    (fix,) = finding.fixes
    assert not engine.check(apply_fix(document, fix), [host(HOST)]).findings


def fingerprint(rules, host_rules):
    return next(f.fingerprint for f in findings(rules, host_rules) if "/sys/" in f.rule.text)


@pytest.mark.parametrize(
    ("rules", "host_rules", "same"),
    [
        ("# note\n/etc/hosts r,\n   r /sys/**,", f"\n\n{HOST}", True),
        ("/sys/** r, deny /sys/block/** r,", HOST, True),
        ("/sys/** r,", f"{HOST} deny /sys/** w, deny /etc/** r,", True),
        ("/sys/** rk,", HOST, False),
        ("/sys/f** r,", HOST, False),
        ("/sys/** r, deny /sys/firmware/efi/** r,", HOST, False),
        ("/sys/** r,", f"{HOST} deny /sys/kernel/** r,", False),
        ("/sys/** r,", HOST.replace("firmware/**", "{firmware,fs}/**"), False),
        ("/sys/** r,", f"{HOST} priority=1 /sys/firmware/a r,", False),
    ],
)
def test_a_fingerprint_follows_the_rule_and_what_it_is_denied(rules, host_rules, same):
    assert (fingerprint(rules, host_rules) == fingerprint("/sys/** r,", HOST)) == same


def test_a_fingerprint_changes_when_an_allow_list_shrinks():
    before = fingerprint("/sys/** r,", "/sys/a r, /sys/b r, /etc/a r,")
    assert fingerprint("/sys/** r,", "/sys/a r, /sys/b r,") == before
    assert fingerprint("/sys/** r,", "/sys/a r, /etc/a r,") != before


@pytest.mark.parametrize(
    ("rule", "fixed"),
    [
        ("audit @{P}/sys/vm/x rw,", ["audit @{P}/sys/vm/x r,", ""]),
        ("capability chown sys_module,", ["capability chown,", ""]),
        ("/sys/** r,", ["deny /sys/firmware/** r,\n/sys/** r,", ""]),
        ("network alg,", [""]),
    ],
)
def test_quick_fixes(rule, fixed):
    document = profile(rule, "@{P} = /proc")
    (finding,) = engine.check(document, [host(HOST)]).findings
    results = [apply_fix(document, fix) for fix in finding.fixes]
    assert {profile(text, "@{P} = /proc").text for text in fixed} <= {r.text for r in results}
    for result in results:
        after = engine.check(result, [host(HOST)])
        assert (after.complete, after.findings) == (True, ())
