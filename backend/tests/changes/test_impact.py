"""What a report says of a change's effect on other profiles, containers and nodes."""

from tests.support.api import binding
from tests.support.node import FakeNode, container, facts
from tests.support.policy import CLEAN, host, profile


def codes(change):
    return {note["code"] for note in change["report"]["notes"]}


def listed(client, change):
    return {
        each["layers"]["container"]["profile"]["name"]: [
            one["rule"]["text"] for one in each["findings"]
        ]
        for each in client.combinations(change)
        if each["findings"]
    }


def library(client, text):
    return client.call(
        "POST",
        "/libraries/upload",
        data={"name": "Site"},
        files=[("files", ("abstractions/site", text))],
    )["version"]["id"]


def test_a_host_change_lists_only_what_is_new_by_profile_binding_and_container(site):
    walls = site.author.create_profile("walls", host("deny /srv/old/** r,"), "host")
    web = site.author.create_profile("web", profile("/srv/** r,", "/var/log/web.log w,"))
    cache = site.author.create_profile("cache", profile("/srv/** r,"))
    site.ship(
        bindings=[binding(walls), binding(web, names=["web-*"]), binding(cache, names=["cache"])]
    )

    with FakeNode(site) as node:
        node.report(container("web-1"), container("web-2"), container("cache"))
        stricter = site.author.revise(walls, host("deny /srv/old/** r,", "deny /var/log/** w,"))
        change = site.author.propose(revision_ids=[stricter["id"]])

    assert listed(site.author, change) == {"web": ["/var/log/web.log w,"]}
    broken = site.author.combinations(change)[0]
    assert [each["name"] for each in broken["bindings"]] == ["web", "walls"]
    assert [each["name"] for each in broken["containers"]] == ["web-1", "web-2"]
    assert (broken["unchanged_findings"], change["report"]["unwaived"]) == (1, 1)
    [revision] = site.author.items(f"/changes/{change['id']}/revisions")
    assert revision["diff"]["profiles"][0]["revoked"][0]["witnesses"][0]["path"].startswith(
        "/var/log/"
    )


def test_removing_a_host_binding_shows_what_the_default_would_block(site):
    walls = site.author.create_profile("walls", host(), "host")
    tool = site.author.create_profile("tool", profile("/proc/sysrq-trigger w,"))
    site.ship(bindings=[binding(walls), binding(tool, names=["tool"])])
    change = site.author.propose(
        removed_binding_ids=[site.author.items("/bindings", layer="host")[0]["id"]]
    )
    assert listed(site.author, change) == {"tool": ["/proc/sysrq-trigger w,"]}


def test_a_library_change_rechecks_every_profile_that_is_bound_with_it(site):
    first = library(site.author, "/srv/** r,\n")
    web = site.author.create_profile(
        "web", profile("include <abstractions/site>"), library_version_id=first
    )
    idle = site.author.create_profile("idle", CLEAN, library_version_id=first)
    site.ship(bindings=[binding(web, names=["web"]), binding(idle, names=["idle"])])
    site.author.revise(idle, profile("/not/yet/reviewed r,"))

    bad = site.author.propose(library_version_id=library(site.author, "/proc/sysrq-trigger w,\n"))
    assert listed(site.author, bad) == {"web": ["/proc/sysrq-trigger w,"]}
    assert [
        each["new"]["profile"]["name"]
        for each in site.author.items(f"/changes/{bad['id']}/revisions")
    ] == ["web"]
    assert site.author.get(f"/profiles/{web['profile']['id']}")["head"]["id"] == web["id"]

    good = library(site.author, "/srv/www/** r,\n")
    site.ship(library_version_id=good)
    in_force = {
        each["name"]: site.author.get(f"/revisions/{each['revision']['id']}")
        for each in site.author.items("/bindings")
    }
    assert {each["library_version"]["id"] for each in in_force.values()} == {good}
    assert in_force["idle"]["text"] == CLEAN
    assert (
        site.author.get(f"/profiles/{web['profile']['id']}")["head"]["id"] == in_force["web"]["id"]
    )
    assert "reviewed" in site.author.get(f"/profiles/{idle['profile']['id']}")["head"]["text"]


def test_a_rewrite_that_changes_nothing_says_so(site):
    web = site.author.create_profile("web", profile("/srv/a r,", "/srv/b r,"))
    site.ship(bindings=[binding(web, names=["web"])])
    change = site.author.propose(
        revision_ids=[site.author.revise(web, profile("/srv/{a,b} r,"))["id"]]
    )
    assert site.author.items(f"/changes/{change['id']}/revisions")[0]["diff"]["equivalent"]


def test_selectors_that_match_nothing_and_bindings_that_tie(site):
    web = site.author.create_profile("web", CLEAN)
    assert codes(site.author.propose(bindings=[binding(web, names=["web"])])) == {"matches-no-node"}
    with FakeNode(site) as node:
        node.report(
            container("web", labels={"app": "shop"}), container("old", bypasses_wrapper=True)
        )
        assert codes(site.author.propose(bindings=[binding(web, names=["wbe"])])) == {
            "matches-nothing"
        }
        assert codes(site.author.propose(bindings=[binding(web, names=["old"])])) == {
            "recreate-needed"
        }
        assert codes(site.ship(bindings=[binding(web, names=["web"])])) == set()
        assert codes(
            site.author.propose(bindings=[binding(web, "shop", labels={"app": "shop"})])
        ) == {"tie"}
        assert codes(
            site.author.propose(bindings=[binding(web, "shop", priority=1, labels={"app": "shop"})])
        ) == {"outranked"}


def test_where_it_will_not_hold_is_told_per_group_of_nodes(site):
    web = site.author.create_profile("web", profile("/etc/hosts r,", "deny dbus,"))
    with (
        FakeNode(site, "old"),
        FakeNode(site, "old-too"),
        FakeNode(site, "bare", node_facts=facts(features={})),
    ):
        change = site.author.propose(bindings=[binding(web, names=["web"])])
    groups = {
        tuple(sorted(node["hostname"] for node in group["nodes"])): {
            note["code"] for note in group["notes"]
        }
        for group in site.author.combinations(change)[0]["limits"]
    }
    assert "cannot-load" in groups["bare",]
    assert "cannot-load" not in groups["old", "old-too"]
    assert groups["old", "old-too"] & {"rule-not-enforced", "class-not-enforced"}


def test_a_revision_that_nothing_binds_is_analysed_and_alters_no_node(site):
    change = site.author.propose(
        revision_ids=[site.author.create_profile("web", profile("/sys/** rw,"))["id"]]
    )
    assert (codes(change), change["report"]["alters_nodes"]) == ({"not-bound"}, False)
    assert listed(site.author, change) == {"web": ["/sys/** rw,"]}


def test_a_nodes_profile_that_would_attach_inside_an_unconfined_container(site):
    site.ship(bindings=[binding(site.author.create_profile("web", CLEAN), names=["web"])])
    with FakeNode(
        site, node_facts=facts(attaching_profiles={"tcpdump": "/usr/bin/tcpdump"})
    ) as node:
        node.report(
            node.enforcing("web", privileged=True), container("debug", kernel_label="unconfined")
        )
        change = site.author.propose(removed_binding_ids=[node.desired.bindings[0].id])
    assert codes(change) == {"binding-removed", "unconfined", "node-profile-attaches"}
    [note] = site.author.get(f"/containers/{site.author.items('/containers', q='debug')[0]['id']}")[
        "notes"
    ]
    assert "/usr/bin/tcpdump" in note["message"]
