import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockade.policy.apparmor.globs import collapse_slashes, matches
from stockade.policy.apparmor.rules import FileRule
from stockade.policy.artefacts.granting import INTERFACE, paths_outside
from stockade.policy.artefacts.model import ID_PLACEHOLDER
from tests.policy.artefacts.support import (
    DEFAULT_HOST,
    ID,
    build,
    codes,
    lines,
    loaded_names,
    profiles,
)

HOST = f"stockade-host-{ID}"


def test_audit_mode_stacks_an_enforcing_host_over_a_complaining_container():
    compiled = build("profile a { /a r, deny /b r, ^h {} }", mode="audit")
    policy = compiled.variants["parser-3"]
    assert (compiled.stacked, policy.stacked, policy.host_rules) == (True, True, "")
    assert policy.label.replace(ID_PLACEHOLDER, "ID") == "stockade-host-ID//&:ID:app"
    host, app = policy.profiles
    assert (host.mode, host.layer, host.namespace) == ("enforce", "host", "")
    assert (app.mode, app.layer, app.children[0].mode) == ("audit", "container", "audit")
    assert loaded_names(policy) == {HOST, f":{ID}:app", f":{ID}:app//h"}
    assert lines(profiles(compiled)["app"]) == {"/a r,", "audit deny /b r,"}


def test_each_host_is_a_profile_of_its_own():
    second = "profile two flags=(complain) { file, signal peer=two, }"
    compiled = build("profile a {}", [DEFAULT_HOST, second], mode="audit")
    label = compiled.variants["parser-3"].label.replace(ID_PLACEHOLDER, "ID")
    assert label == "stockade-host-ID//&stockade-host2-ID//&:ID:app"
    host = profiles(compiled, shared_pid=True)[f"stockade-host2-{ID}"]
    assert host.flags == ()
    assert lines(host) >= {
        f'signal peer="stockade-host*-{ID}{{,//**}}",',
        "signal (receive) peer=unconfined,",
    }


def test_no_hard_link_leads_to_what_a_host_restricts():
    compiled = build("profile a {}", ["profile h { file, deny /key r, }"], mode="audit")
    assert "audit deny link /** -> /key," in lines(profiles(compiled)[HOST])


def test_no_transition_of_a_host_leaves_its_tree():
    host = "profile h { file, /bin/u Ux, /bin/p Px, /bin/c Cx -> c, profile c {} }"
    assert lines(profiles(build(None, [host]))[HOST]) >= {
        f"/bin/u Px -> {HOST},",
        f"/bin/p Px -> {HOST}//unavailable,",
        f"/bin/c Px -> {HOST}//c,",
    }


def test_a_host_that_cannot_be_contained_gives_no_artefact():
    compiled = build(None, ["profile h { /bin/a Px -> &other, }"])
    assert [(note.code, note.severity) for note in compiled.notes] == [("cannot-compile", "error")]
    assert "stacks profiles" in compiled.variants["parser-3"].reason


def test_transitions_in_the_namespace_are_as_written():
    text = """profile /bin/a { /bin/u Ux, /bin/* Pix, /bin/s Cx -> &filter, /bin/m Px -> app, }
        profile filter /opt/filter {} profile b /bin/b* {}"""
    tree = profiles(build(text))
    assert lines(tree["app"]) == {
        "/bin/u Ux,",
        "/bin/* Pix,",
        "/bin/s Px -> app//&filter,",
        "/bin/m Px -> app//unavailable,",
    }
    assert [tree[name].attachment for name in ("app", "b", "filter")] == ["/bin/a", "/bin/b*", None]


def may(profile, path, letter):
    rules = [r for r in profile.rules if isinstance(r, FileRule) and matches(r.pattern, path)]
    rules = [rule for rule in rules if letter in rule.letters]
    return bool(rules) and not any(rule.deny for rule in rules)


@pytest.mark.parametrize("container", [None, "profile a { deny /sys/** rw, deny capability, }"])
def test_a_granted_namespace_opens_the_policy_interface_and_no_more(container):
    compiled = build(container, own_namespace=True)
    assert compiled.variants["parser-3"].grants_namespace
    assert "namespace-exception" in codes(compiled)
    tree = profiles(compiled)
    for profile in tree.values():
        assert all(may(profile, INTERFACE + name, "w") for name in (".load", ".replace", ".remove"))
        assert may(profile, f"{INTERFACE}features/caps/mask", "r")
        assert not may(profile, f"{INTERFACE}policy/namespaces/new/", "w")
        assert not may(profile, "/sys/module/apparmor/parameters/mode", "w")
        assert "capability mac_admin," in lines(profile)
        assert not any("deny" in line and "mac_admin" in line for line in lines(profile))
    assert not may(tree[HOST], "/sys/kernel/security/ima/policy", "r")
    assert not may(tree[HOST], "/sys/kernel/security/apparmorx", "w")
    assert not may(tree[HOST], "/sys/kernel/uevent_helper", "w")


PIECES = ["/", "a", "b", "-", "*", "**", "?", "[^a]", "[ab/]", "[-^]", "{a,b/}", "{,/*}", "\\*"]
PATTERNS = st.lists(st.sampled_from(PIECES), max_size=5).map(
    lambda p: collapse_slashes("/" + "".join(p))
)


@settings(max_examples=300)
@given(PATTERNS, st.lists(st.text("ab/-^*", max_size=6), min_size=20, max_size=20))
def test_cutting_a_folder_out_of_a_glob_leaves_the_rest(pattern, tails):
    parts = [collapse_slashes(part) for part in paths_outside(pattern, "/ab/")]
    for path in (start + tail for start in ("/", "/a", "/ab/") for tail in tails):
        if "//" not in path:
            expected = matches(pattern, path) and not path.startswith("/ab/")
            assert any(matches(part, path) for part in parts) == expected, path
