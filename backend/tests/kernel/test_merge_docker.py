"""The node that `make lab` sets up takes the compiler's more unusual artefacts."""

import pytest

from lab.session import SAMPLE_CONTAINER, become_node
from tests.kernel.agent_node import SETTINGS, Node, walls
from tests.support.api import binding

RULES = "/bin/* rmix, /etc/* r, /proc/** rw,"
NESTED = f"""profile docker-default {{
  {RULES} /bin/env Px, /bin/chroot Ux, deny /etc/group r, change_profile /bin/env -> helper,
}}
profile helper /bin/env {{
  {RULES}
  hat "a hat" {{ {RULES} }}
}}
"""
SCRIPT = """
/bin/env /bin/sh -c 'echo -n changehat 1^a hat >/proc/self/attr/current
    /bin/cat /proc/self/attr/current'
/bin/chroot / /bin/cat /proc/self/attr/current /etc/group /etc/shadow /etc/passwd
"""
AS_HOST_ALONE = [
    "root:x:0:",
    "nogroup:x:65534:",
    "cat: can't open '/etc/shadow': Permission denied",
    "cat: can't open '/etc/passwd': Permission denied",
]


@pytest.fixture
def node(guest, console):
    node = Node(guest, console)
    try:
        node.agent = become_node(guest, console.enrol_port, console.grpc_port, node.token)
        yield node
    finally:
        node.stop_agent()
        node.remove_containers()
        guest.run("stockade-agent uninstall; rm -rf /var/lib/stockade-agent /run/stockade-agent")
        guest.put(SETTINGS, "{}")


def test_imported_profiles_with_hats_under_two_hosts(node):
    node.shows(SAMPLE_CONTAINER, "unbound")
    create, names = node.console.author.create_profile, [SAMPLE_CONTAINER]
    hosts = [create(name, walls(f"deny /etc/{name} r,"), "host") for name in ("shadow", "passwd")]
    nested = create("nested", NESTED, "container")
    node.ship(bindings=[binding(revision, names=names) for revision in (*hosts, nested)])
    node.guest.run(f"docker restart -t 0 {SAMPLE_CONTAINER}")
    root = node.shows(SAMPLE_CONTAINER, "enforced")["kernel_label"].split()[0]
    labels = [f"{root}//helper//a hat (enforce)", f"{root}//host-only (enforce)"]
    assert node.exec(SAMPLE_CONTAINER, SCRIPT) == labels + AS_HOST_ALONE

    node.ship(bindings=[binding(nested, id=node.binding_id("nested"), mode="audit", names=names)])
    node.guest.run(f"docker restart -t 0 {SAMPLE_CONTAINER}")
    node.shows(SAMPLE_CONTAINER, "auditing")
    labels = ["helper//a hat (complain)", "unconfined"]
    assert node.exec(SAMPLE_CONTAINER, SCRIPT) == labels + AS_HOST_ALONE
