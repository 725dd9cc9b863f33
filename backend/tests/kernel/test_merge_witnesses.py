"""The kernel confirms the analysis: each witness works under the container's profile alone, and
is refused under the true stack and under the merged profile."""

from shlex import quote

import pytest

from stockade.policy import engine
from stockade.policy.apparmor.document import Document
from tests.kernel.merge_node import kernel_of, under
from tests.policy.artefacts.support import build

HOST = """abi <abi/3.0>,
profile witness-host {
  file, capability, network, signal (receive) peer=unconfined, signal peer=witness-host,
  ptrace peer=witness-host,
  deny /srv/w/r/** r, deny /srv/w/w/** w, deny /srv/w/k/** k, deny /srv/w/m/** m,
  deny /srv/w/x/** x, deny /srv/w/l/** l, deny owner /srv/w/owned/* r,
  deny capability chown sys_chroot, deny network inet6 dgram, deny network packet,
}"""
CONTAINER = """abi <abi/3.0>,
profile witness {
  /{etc,usr,proc,run}/** rm, /usr/{,s}bin/* ix, /usr/lib/*/ld-linux* ix,
  /dev/null rw, /sys/{fs,block,dev}/** r,
  /srv/w/{r,owned}/* r, /srv/w/w/*.log w, /srv/w/k/* rwk, /srv/w/m/* rm, /srv/w/x/* rix,
  link /srv/w/l/name -> /srv/w/target, /srv/w/chowned rw,
  capability chown sys_chroot sys_admin sys_ptrace net_raw,
  network inet6, network packet raw, network unix,
  mount fstype=tmpfs -> /srv/w/mount/, umount /srv/w/mounted/,
  pivot_root oldroot=/srv/w/mounted/old/ /srv/w/mounted/,
  signal (receive) peer=unconfined,
  signal (send, receive) set=(usr1) peer=neighbour,
  ptrace peer=neighbour,
  signal peer=witness, ptrace peer=witness,  # strace first tries itself out on a child
  /srv/w/to-neighbour Px -> neighbour, /srv/w/unconfined Ux,
  change_profile -> neighbour,
}"""
NEIGHBOUR = "abi <abi/3.0>,\nprofile neighbour { file, capability, signal, ptrace, }"
SET_UP = """set -e; mkdir -p /srv/w/{r,w,k,m,x,l,owned,mount,mounted}; cd /srv/w
    touch target chowned r/secret; cp /usr/bin/true to-neighbour; cp /usr/bin/cat unconfined"""
MOUNTED = "mount -t tmpfs none /srv/w/mounted; mkdir /srv/w/mounted/old"
FILE_COMMANDS = {
    "r": "cat {path} >/dev/null",
    "w": "truncate -s 0 {path}",
    "a": "tee -a {path}",
    "k": "flock {path} true",
    "m": "/usr/lib64/ld-linux-x86-64.so.2 {path}",
    "x": "env {path}",
}
CAPABILITY_COMMANDS = {"chown": "chown 1 /srv/w/chowned", "sys_chroot": "chroot / true"}
SOCKET = "python3 -ISc 'from _socket import *; socket(AF_{family}, SOCK_{type})'"
PEER_COMMANDS = {
    "send": "/usr/bin/kill -s {signal} $peer",
    "read": "cat /proc/$peer/environ >/dev/null",
    # strace says at once whether it attached, and then stays until its peer ends.
    "trace": "strace -p $peer 2>&1 | (head -1; kill -9 $peer) | grep 'Process.*attached'",
}
SEEN_BY_PEER = {"receive": "send", "readby": "read", "tracedby": "trace"}


def attempt(kind, witness, label):
    """An ordinary command that makes the access, after what it needs has been set up."""
    permission = witness.get("permission")
    if kind == "file" and permission == "l":
        link = "ln {target} {path}".format(**witness)
        return f"rm -f {witness['path']}; {under(label, link)}"
    if kind == "file":
        owner = 0 if witness["owner"] else 1
        command = FILE_COMMANDS[permission].format(**witness)
        return f"install -m 777 -o {owner} /usr/bin/true {witness['path']}; {under(label, command)}"
    if kind in ("signal", "ptrace"):
        actor, peer = (
            (witness["peer"], label) if permission in SEEN_BY_PEER else (label, witness["peer"])
        )
        return with_peer(peer, actor, SEEN_BY_PEER.get(permission, permission), witness)
    return f"{MOUNTED}; {under(label, command_for(kind, witness))}"


def command_for(kind, witness):
    if kind == "capability":
        return CAPABILITY_COMMANDS[witness["capability"]]
    if kind == "network":
        return SOCKET.format(family=witness["family"].upper(), type=witness["type"].upper())
    if kind == "exec":
        # What `Ux` promises is a program outside the host layer.
        return f"env {witness['path']} /srv/w/r/secret"
    template = {
        "mount": "busybox mount -t {fstype} -o '{options}' {source} {path}",
        "umount": "busybox umount {path}",
        "pivot_root": "pivot_root {path} {old_root}",
        "change_profile": "sh -c 'echo -n changeprofile {target} > /proc/self/attr/current'",
    }
    return template[kind].format(**witness)


def with_peer(peer, actor, permission, witness):
    return f"""{under(peer, "sleep 600")} >/dev/null 2>&1 & peer=$!
        trap 'kill -9 $peer' EXIT
        until grep -q sleep /proc/$peer/comm; do kill -0 $peer || exit; done
        {under(actor, PEER_COMMANDS[permission].format(**witness))}"""


@pytest.fixture(scope="module")
def labels(guest):
    guest.run(SET_UP)
    compiled = build(CONTAINER, [HOST])
    assert not compiled.stacked
    with kernel_of(guest) as kernel:
        kernel.load_text(NEIGHBOUR, "neighbour")
        host = kernel.load_text(HOST, "witness-host")
        yield {
            "alone": kernel.load_text(CONTAINER, "witness"),
            "stack": f"{host}//&{kernel.load_text(CONTAINER, 'witness', 'written')}",
            "merged": kernel.load(compiled.variants["parser-3"]),
        }
    guest.run("rm -r /srv/w")


@pytest.mark.parametrize(
    ("kind", "permissions"),
    [
        ("file", set("rwalkmx")),
        ("capability", {"chown", "sys_chroot"}),
        ("network", {"inet6", "packet"}),
        ("mount", {"mount"}),
        ("umount", {"umount"}),
        ("pivot_root", {"pivot_root"}),
        ("signal", {"send", "receive"}),
        ("ptrace", {"read", "readby", "trace", "tracedby"}),
        ("exec", {"x"}),
        ("change_profile", {"change_profile"}),
    ],
)
def test_the_kernel_confirms_each_witness(guest, labels, kind, permissions):
    report = engine.check(Document("container", CONTAINER), [Document("host", HOST)])
    findings = [finding for finding in report.findings if finding.kind == kind]
    assert {name for finding in findings for name in finding.permissions} == permissions
    for witness in (witness for finding in findings for witness in finding.witnesses):
        results = {
            form: guest.run(
                f"unshare -m bash -c {quote(attempt(kind, witness, label))}", check=False
            )
            for form, label in labels.items()
        }
        allowed = {form: result.status == 0 for form, result in results.items()}
        assert allowed == {"alone": True, "stack": False, "merged": False}, (witness, results)
