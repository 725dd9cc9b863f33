"""The merged profile against the true stack of the same texts, by every way into a profile."""

import shlex

import pytest

from stockade.policy.apparmor.document import Document
from stockade.policy.artefacts import NodeFacts, limits
from tests.kernel.merge_node import APPARMOR, kernel_of, under
from tests.policy.artefacts.support import DEFAULT_HOST, LIBRARY, build, documents

HOST = DEFAULT_HOST.replace("runtime-default", "written-host").replace(
    "  umount,",
    """  umount,
  deny /opt/m/data/host-secret r,
  deny /opt/m/bin/id x,
  deny capability chown,
  deny network netlink,""",
)
# Each profile asks for all that the host denies, and for one file that only it may read.
GREEDY = """
  /opt/m/{probe,*/sh} rm, /opt/m/bin/* rmix, /dev/null rw, /proc/** rw, /opt/m/data/host-secret rw,
  /opt/m/data/tested-* l, link /opt/m/data/untested-* -> /**,
  capability, network netlink, mount, signal, ptrace,
"""
CONTAINER = f"""abi <abi/3.0>,
profile demo flags=(attach_disconnected) {{ {GREEDY}
  /opt/m/data/{{top,own-secret}} r, deny /opt/m/data/own-secret r, network inet,
  /opt/m/named/sh Cx -> named, /opt/m/attached/sh Cx, /opt/m/free/sh Ux, /opt/m/maybe-free/sh PUx,
  /opt/m/inherits/sh Pix, /opt/m/other/sh Px, /opt/m/missing/sh Px -> written-host-helper,
  /opt/m/glob*/sh Pix, change_profile /opt/m/named/sh -> demo//named,
  ^visitor {{ {GREEDY} /opt/m/data/hat r, }}
  profile named {{ {GREEDY} /opt/m/data/named r, /opt/m/free/sh Ux, /opt/m/other/sh Px, }}
  profile attached /opt/m/attached/sh {{ {GREEDY} /opt/m/data/attached r, }}
}}
profile other /opt/m/{{other,glob-other}}/sh {{ {GREEDY} /opt/m/data/other r,
  ^inner {{ {GREEDY} /opt/m/data/inner r, }}
}}
"""
FILES = ("top", "hat", "named", "attached", "other", "inner", "own-secret", "host-secret")
PROGRAMS = "named attached free maybe-free inherits other missing glob-other glob-rest"
PROBE = f"""
B=/opt/m/bin
try() {{ name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name"; fi; }}
for file in {" ".join(FILES)}; do try $file $B/cat /opt/m/data/$file; done
try link $B/ln /opt/m/data/top /opt/m/data/untested-top-$$
try link-secret $B/ln /opt/m/data/host-secret /opt/m/data/tested-$$
try link-secret-untested $B/ln /opt/m/data/host-secret /opt/m/data/untested-$$
try run-forbidden $B/id
try chown $B/chown 1 /opt/m/data/host-secret
try inet $B/ifconfig lo
try netlink $B/ip link
try mount $B/mount -t tmpfs none /opt/m/mnt
try sysctl $B/sh -c 'echo lab > /proc/sys/kernel/domainname'
try signal-outside kill -CONT 1
try read-outside $B/cat /proc/1/environ
try read-inside $B/cat /proc/$$/environ
$B/sleep 3 >/dev/null 2>&1 &
try signal-inside kill $!
"""
INSIDE = {"signal-inside", "read-inside", "link"}
# The texts as written leave these to the kernel's subset test. An artefact has rules against them.
SECRET_LINKS = {"link-secret", "link-secret-untested"}
TOP = {"top", "inet", *INSIDE}
HOST_ONLY = {*FILES, "inet", *INSIDE} - {"host-secret"}
ENTER = "echo -n {} > /proc/self/attr/current && . /opt/m/probe"
ROUTES = {
    "top": (". /opt/m/probe", TOP),
    "hat": (ENTER.format("changehat 1^visitor"), {"hat", *INSIDE}),
    "named child": ("/opt/m/named/sh /opt/m/probe", {"named", *INSIDE}),
    "attached child": ("/opt/m/attached/sh /opt/m/probe", {"attached", *INSIDE}),
    "change_profile": (ENTER.format("changeprofile $TOP//named"), {"named", *INSIDE}),
    "change to unconfined": (ENTER.format("changeprofile unconfined"), set()),
    "Ux": ("/opt/m/free/sh /opt/m/probe", HOST_ONLY),
    "Ux from a child": ("/opt/m/named/sh -c '/opt/m/free/sh /opt/m/probe'", HOST_ONLY),
    "PUx": ("/opt/m/maybe-free/sh /opt/m/probe", HOST_ONLY),
    "Pix": ("/opt/m/inherits/sh /opt/m/probe", TOP),
    "Px": ("/opt/m/other/sh /opt/m/probe", {"other", *INSIDE}),
    "Px from a child": ("/opt/m/named/sh -c '/opt/m/other/sh /opt/m/probe'", {"other", *INSIDE}),
    "hat after Px": (
        f"/opt/m/other/sh -c '{ENTER.format('changehat 1^inner')}'",
        {"inner", *INSIDE},
    ),
    "Px to the node's": ("/opt/m/missing/sh /opt/m/probe", set()),
    "glob with a profile": ("/opt/m/glob-other/sh /opt/m/probe", {"other", *INSIDE}),
    "glob without": ("/opt/m/glob-rest/sh /opt/m/probe", TOP),
}


@pytest.fixture(scope="module")
def kernel(guest):
    guest.put("/opt/m/probe", PROBE)
    guest.run(f"""set -e; cd /opt/m; mkdir -p bin data mnt {PROGRAMS}; cp /bin/busybox bin/sh
        for tool in cat chown id ifconfig ip ln mount sleep; do ln bin/sh bin/$tool; done
        for folder in {PROGRAMS}; do ln bin/sh $folder/sh; done
        cd data; touch {" ".join(FILES)}""")
    with kernel_of(guest) as loaded:
        loaded.load_text("profile written-host-helper { file, }", "written-host-helper")
        yield loaded
    guest.run("rm -r /opt/m")


def load(kernel, container, hosts=(HOST,), **options):
    return kernel.load(build(container, hosts, **options).variants["parser-3"])


@pytest.fixture(scope="module")
def merged(kernel):
    assert not build(CONTAINER, [HOST]).stacked
    return load(kernel, CONTAINER)


@pytest.fixture(scope="module")
def true_stack(kernel):
    host = kernel.load_text(HOST, "written-host")
    return f"{host}//&{kernel.load_text(CONTAINER, 'demo', 'written')}"


@pytest.fixture(scope="module")
def our_stack(kernel):
    # A host with a child cannot be merged, and a second host makes the label three deep.
    second = "profile two { file, capability, network, mount, signal peer=two, ptrace, ^h {} }"
    label = load(kernel, CONTAINER, [HOST, second])
    assert label.count("//&") == 2
    return label


def succeeding(kernel, label, script, wrapper=""):
    command = under(label, f"/opt/m/bin/sh -c {shlex.quote(script)}")
    top = shlex.quote(label.rpartition(":")[2])
    done = kernel.guest.run(f"TOP={top} unshare -m {wrapper} {command}", check=False)
    return set(done.stdout.split())


def test_every_probe_succeeds_unconfined(kernel):
    assert len(succeeding(kernel, "unconfined", ". /opt/m/probe")) == len(FILES) + 13


@pytest.mark.parametrize("route", ROUTES)
def test_merged_and_stacked_allow_the_same(kernel, merged, true_stack, our_stack, route):
    script, expected = ROUTES[route]
    assert succeeding(kernel, true_stack, script) - SECRET_LINKS == expected
    assert succeeding(kernel, merged, script) == expected
    assert succeeding(kernel, our_stack, script) == expected


def test_a_change_of_profile_at_exec_runs_nothing_that_the_host_bars(kernel):
    label = load(kernel, "profile a { file, change_profile, }")
    for program, runs in (("cat /proc/self/attr/current", True), ("id", False)):
        script = f"echo -n exec $TOP >/proc/self/attr/exec && exec /opt/m/bin/{program}"
        assert bool(succeeding(kernel, label, script)) == runs


def test_the_host_layer_alone(kernel):
    assert succeeding(kernel, load(kernel, None), ". /opt/m/probe") == HOST_ONLY


def test_audit_mode_lifts_the_container_layer_and_keeps_the_hosts(kernel):
    label = load(kernel, CONTAINER, mode="audit")
    for route in ("top", "hat", "Ux", "change to unconfined"):
        assert succeeding(kernel, label, ROUTES[route][0]) == HOST_ONLY, route


def test_a_plain_deny_is_logged_under_the_containers_name(kernel, merged):
    guest = kernel.guest
    interval = guest.run("sysctl -n kernel.printk_ratelimit").stdout.strip()
    guest.run("sysctl kernel.printk_ratelimit=0; dmesg -C")
    try:
        for name in ("own-secret", "host-secret"):
            guest.run(under(merged, f"/opt/m/bin/cat /opt/m/data/{name}"), check=False)
            guest.wait_for(f"dmesg | grep 'DENIED.*profile=\"{merged}\".*{name}'", timeout=30)
    finally:
        guest.run(f"sysctl kernel.printk_ratelimit={interval}")


def test_the_runtime_can_stop_a_container_that_denies_signals(kernel):
    label = load(kernel, "profile a { /opt/m/bin/* rmix, deny signal, }")
    job = kernel.guest.start("exec " + under(label, "/opt/m/bin/sleep 100"))
    kernel.guest.wait_for(f"grep -q stockade /proc/{job.pid}/attr/current")
    kernel.guest.run(f"kill {job.pid}")
    kernel.guest.wait_for(f"! kill -0 {job.pid}", timeout=30)


def notes_for(kernel, text, **facts):
    node = NodeFacts("3.0.8", kernel.features(), **facts)
    return limits(documents([HOST]), Document("app", text, LIBRARY), "enforce", False, node)


def test_no_new_privileges_refuses_the_transitions_that_are_reported(kernel, merged):
    notes = notes_for(kernel, CONTAINER, no_new_privileges=True)
    reported = " ".join(note.source.text for note in notes if note.code == "no-new-privileges")
    causes = {"hat": "^visitor", "change_profile": "change_profile"}
    causes |= {"named child": "/named/", "attached child": "/attached/", "Ux": "/free/"}
    causes |= {"PUx": "/maybe-free/", "Px": "/other/", "Pix": "/inherits/"}
    for route, cause in causes.items():
        ran = succeeding(kernel, merged, ROUTES[route][0], "setpriv --no-new-privs")
        assert bool(ran) == (cause not in reported) == (route == "Pix"), route


@pytest.mark.parametrize(
    ("rule", "attempt", "holds"),
    [
        ("deny unix,", "python3 -c 'import socket; socket.socket(socket.AF_UNIX)'", False),
        ("deny network unix,", "python3 -c 'import socket; socket.socket(socket.AF_UNIX)'", True),
        ("deny userns,", "unshare -U true", False),
    ],
)
def test_a_deny_rule_is_reported_exactly_when_it_does_not_hold(kernel, rule, attempt, holds):
    text = f"profile a {{ file, capability, network, {rule} }}"
    assert [note.code for note in notes_for(kernel, text)] == ["rule-not-enforced"] * (not holds)
    done = kernel.guest.run(under(load(kernel, text), attempt), check=False)
    assert ("PermissionError" in done.stderr, done.status != 0) == (holds, holds)


def test_own_policy_loosens_neither_the_host_nor_a_neighbour(kernel, merged):
    label = load(kernel, "profile a { file, deny /opt/m/data/top r, }", own_namespace=True)

    def succeeds(command, stdin=""):
        return kernel.guest.run(under(label, command), check=False, stdin=stdin).status == 0

    assert not succeeds("cat /opt/m/data/top")
    host = label.partition("//&")[0]
    for name in ("app", host, merged):
        assert succeeds("apparmor_parser -rK -j0", f"profile {name} {{ file, capability, }}")
    assert succeeds("cat /opt/m/data/top")
    assert not succeeds("cat /opt/m/data/host-secret")
    assert not succeeds("sh -c 'echo -n enforce > /sys/module/apparmor/parameters/mode'")
    assert not succeeds(f"sh -c 'echo -n written-host-helper > {APPARMOR}/.remove'")
    assert succeeding(kernel, merged, ". /opt/m/probe") == TOP
