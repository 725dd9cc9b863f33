import pytest

from stockade.policy.artefacts import FEATURE_CLASSES, Unsupported, feature_class
from tests.policy.artefacts.support import DEFAULT_HOST, ROOT, build, codes, lines, profiles

KERNEL = {"file/mask": "read write"}


@pytest.mark.parametrize(
    ("version", "features", "expected"),
    [
        ("3.0.8", KERNEL, "parser-3"),
        ("3.1.7", KERNEL, "parser-3"),
        ("4.0.0~alpha2", KERNEL, "parser-4.0"),
        ("4.1.0", KERNEL, "parser-4.1"),
        ("10.0", KERNEL, "parser-4.1"),
        ("2.13.6", KERNEL, "unsupported"),
        ("", KERNEL, "unsupported"),
        ("3.0.8", {}, "unsupported"),
    ],
)
def test_feature_class(version, features, expected):
    assert feature_class(version, features) == expected


def test_ordinary_policy_is_one_artefact_for_every_parser():
    variants = build("profile a { /a r, }").variants
    assert tuple(variants) == FEATURE_CLASSES
    assert variants["parser-3"] is variants["parser-4.0"] is variants["parser-4.1"]
    assert isinstance(variants["unsupported"], Unsupported)
    assert "userns" not in variants["parser-4.1"].abi


def test_newer_classes_reach_only_the_parsers_that_read_them():
    compiled = build("profile a { deny userns, network inet stream port=80, }")
    new, old = (lines(profiles(compiled, name)[ROOT]) for name in ("parser-4.0", "parser-3"))
    assert new - old == {"audit deny userns,", "network inet stream port=80,"}
    assert old - new == {"network inet stream,"}
    assert "userns_create" in compiled.variants["parser-4.0"].abi
    assert "userns_create" not in compiled.variants["parser-3"].abi
    assert [note.code for note in compiled.notes].count("needs-apparmor-4") == 2


def test_a_layer_with_an_older_abi_loses_nothing_to_a_newer_one():
    host = DEFAULT_HOST.replace("abi/3.0", "abi/4.0").replace("umount,", "umount, userns,")
    top = profiles(build("profile a {}", [host]), "parser-4.0")[ROOT]
    assert lines(top) >= {"userns,", "audit deny mqueue,"}


@pytest.mark.parametrize("text", ["profile a { all, }", "profile a flags=(default_allow) {}"])
def test_allowing_everything_is_the_host_layer_alone(text):
    compiled = build(text)
    assert lines(profiles(compiled)[ROOT]) == lines(profiles(build(None))[ROOT])


def test_priorities_are_stacked_and_need_a_parser_that_reads_them():
    compiled = build("profile a { /a r, priority=1 /proc/kcore r, }")
    assert compiled.stacked
    assert "4.1" in compiled.variants["parser-4.0"].reason
    assert "priority=1 /proc/kcore r," in lines(profiles(compiled, "parser-4.1")["app"])


@pytest.mark.parametrize("rule", ["mount options=(lazytime) -> /a/,", "mount options=rslave /a/,"])
def test_mount_rules_that_version_3_refuses(rule):
    compiled = build(f"profile a {{ {rule} }}")
    assert "4.0" in compiled.variants["parser-3"].reason
    assert compiled.variants["parser-4.0"] is compiled.variants["parser-4.1"]
    assert "needs-apparmor-4" in codes(compiled)


def test_default_allow_yields_to_a_transition():
    compiled = build("profile a flags=(default_allow) { /bin/* Cx -> c, profile c {} }")
    assert "priority=-1 file," in lines(profiles(compiled, "parser-4.1")["app"])


@pytest.mark.parametrize(
    ("rules", "padded"),
    [("", True), ("/sys/firmware/a r,", True), ("/a r,", False), ("file,", False)],
)
def test_no_profile_has_file_rules_that_allow_nothing(rules, padded):
    assert ("/. r," in lines(profiles(build(f"profile a {{ {rules} }}"))[ROOT])) == padded


def test_one_priority_throughout_is_none():
    compiled = build("profile a { priority=5 /proc/kcore r, }")
    assert "/proc/kcore r," in lines(profiles(compiled)[ROOT])
    assert codes(compiled) == set()
