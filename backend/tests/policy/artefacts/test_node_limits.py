import pytest

from stockade.policy.apparmor.document import Document
from stockade.policy.artefacts import NodeFacts, limits
from tests.policy.artefacts.support import DEFAULT_HOST, LIBRARY, documents

DEBIAN_6_1 = {
    "caps/mask": "chown sys_admin bpf",
    "domain/stack": "yes",
    **dict.fromkeys(("mount/mask", "network_v8/af_mask", "ptrace/mask", "signal/mask"), ""),
}
DEBIAN_6_12 = DEBIAN_6_1 | {"namespaces/mask": "userns_create", "io_uring/mask": "sqpoll"}
UBUNTU = DEBIAN_6_12 | dict.fromkeys(("dbus/mask", "network/af_unix", "network_v8/af_inet"), "")


def found(rules, host=DEFAULT_HOST, mode="enforce", parser="3.0.8", features=DEBIAN_6_1, **facts):
    container = Document("app", f"profile a /bin/a {{ {rules} }}", LIBRARY)
    notes = limits(documents([host]), container, mode, False, NodeFacts(parser, features, **facts))
    return [(note.code, note.source and note.source.text) for note in notes]


def without(feature):
    return {name: value for name, value in DEBIAN_6_1.items() if name != feature}


def test_ordinary_rules_hold():
    assert found("/a r, deny network inet, capability bpf, signal, /bin/x Px,") == []


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("deny unix bind addr=@x,", "rule-not-enforced"),
        ("unix (connect) peer=(addr=@x),", "rule-widened"),
        ("deny dbus,", "rule-not-enforced"),
        ("dbus send bus=system,", "class-not-enforced"),
        ("deny userns,", "rule-not-enforced"),
        ("deny io_uring sqpoll,", "rule-not-enforced"),
        ("network inet stream port=80,", "rule-widened"),
    ],
)
def test_rules_that_only_some_nodes_enforce(rule, code):
    assert found(rule) == [(code, rule)]
    assert found(rule, parser="4.0.1", features=UBUNTU) == []


def test_both_kernel_and_parser_must_know_a_class():
    missed = [("rule-not-enforced", "deny userns,")]
    assert found("deny userns,", features=DEBIAN_6_12) == missed
    assert found("deny userns,", parser="4.1.0") == missed
    assert found("deny userns,", parser="4.1.0", features=DEBIAN_6_12) == []


def test_a_kernel_that_does_not_mediate_the_network():
    codes = found("/a r,", features=without("network_v8/af_mask"))
    assert [code for code, _ in codes] == ["rule-not-enforced", "class-not-enforced"]
    assert codes[0][1] == "deny network alg,"


def test_a_capability_that_the_kernel_lacks():
    assert found("capability perfmon,") == [("rule-widened", "capability perfmon,")]


def test_parsers_that_widen_a_bind_mount():
    rule = "mount options=(rw, bind) /a/ -> /b/,"
    assert found(rule) == found(rule, parser="3.1.3") == [("rule-widened", rule)]
    assert found(rule, parser="3.0.10") == found("mount fstype=tmpfs,") == []


def test_what_cannot_be_loaded():
    assert found("/a r,", parser="2.13.6") == [("cannot-load", None)]
    assert found("/a r,", mode="audit", features=without("domain/stack")) == [("cannot-load", None)]
    rules = "/a r, priority=1 /b r,"
    assert found(rules, parser="4.0.3") == [("cannot-load", "priority=1 /b r,")]
    assert found(rules, parser="4.1.0") == []


def test_a_host_that_shuts_the_runtime_out():
    host = "profile h { file, deny signal (receive) set=(kill), }"
    assert found("", host) == [("runtime-cannot-signal", "deny signal (receive) set=(kill),")]
    assert found("deny signal,") == []


def test_a_runtime_under_a_profile_of_the_node():
    allowing = DEFAULT_HOST.replace("{unconfined,", "{unconfined,engine,")
    node = {"attaching_profiles": {"engine": "/usr/{,s}bin/dockerd", "runc": "/usr/sbin/runc"}}
    assert [code for code, _ in found("", **node)] == ["runtime-cannot-signal"] * 2
    assert len(found("", allowing, **node)) == 1
    assert found("", allowing, mode="audit", **node) == []
    assert found("signal receive,", allowing, **node) == []


@pytest.mark.parametrize(
    ("rule", "refused"),
    [
        ("/bin/x Ux,", True),
        ("/bin/x PUx,", True),
        ("/bin/x Cx -> kid,", True),
        ("change_profile -> a//kid,", True),
        ("/bin/x ix,", False),
        ("/bin/x Pix,", False),
        ("/bin/a Px,", False),
        ("/bin/x Cx -> &a//kid,", False),
    ],
)
def test_transitions_under_no_new_privileges(rule, refused):
    notes = found(f"{rule} profile kid {{}}", no_new_privileges=True)
    assert notes == [("no-new-privileges", rule)] * refused


def test_hats_under_no_new_privileges():
    assert [code for code, _ in found("^h {}", no_new_privileges=True)] == ["no-new-privileges"]


def test_profiles_of_the_node():
    profiles = {"man": "/usr/bin/man", "odd": "<unknown>", "broken": "/{"}
    assert found("/usr/bin/* Px, /x Px -> odd, /bin/a Px,", attaching_profiles=profiles) == [
        ("node-profile-unused", "/usr/bin/* Px,"),
        ("node-profile-unused", "/x Px -> odd,"),
    ]
    notes = limits([], None, "enforce", False, NodeFacts("3.0.8", DEBIAN_6_1, profiles))
    assert [note.code for note in notes] == ["node-profile-attaches"] * 3
    assert "`man` attaches to a program at `/usr/bin/man`" in notes[1].message
