from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from stockade.changes.models import Waiver
from stockade.core.clock import now
from tests.support.api import Api, approval, binding
from tests.support.node import FakeNode
from tests.support.policy import BLOCKED, CLEAN, host, profile


def bind(site, text=CLEAN, name="web", by=None):
    revision = site.author.create_profile(name, text)
    return revision, (by or site.author).propose(bindings=[binding(revision, names=[name])])


def refusal(client, change, **options):
    return client.refused("POST", f"/changes/{change['id']}/reviews", approval(change, **options))


def edit(client, change, **proposal):
    form = {"version": change["version"], "title": change["title"], "proposal": proposal}
    return client.analysed(client.put(f"/changes/{change['id']}", form))


def waive(client, change, **fields):
    [combination] = [each for each in client.combinations(change) if each["counts"]["blocked"]]
    [finding] = [each for each in combination["findings"] if each["severity"] == "blocked"]
    form = {
        "combination_id": combination["id"],
        "fingerprint": finding["fingerprint"],
        "reason": "never used",
    }
    return client.http.post(f"/changes/{change['id']}/waivers", json=form | fields)


def test_one_click_leads_from_an_example_to_a_real_report(site):
    counts = {}
    for example in site.admin.items("/examples"):
        report = site.admin.analysed(site.admin.post(f"/examples/{example['name']}/change"))[
            "report"
        ]
        assert (report["state"], report["faults"]) == ("done", [])
        counts[example["name"]] = report["counts"]["blocked"]
    assert next(iter(counts.values())) > 0
    assert 0 in counts.values()
    assert site.admin.post(f"/examples/{example['name']}/change")["state"] == "open"


def test_a_blocked_finding_stops_approval_until_it_is_fixed(site):
    revision, change = bind(site, BLOCKED)
    [combination] = site.approver.combinations(change)
    [finding] = combination["findings"]
    assert (finding["severity"], finding["rule"]["line"]) == ("blocked", 3)
    assert finding["witnesses"][0]["path"] == "/proc/sysrq-trigger"
    assert finding["denied_by"][0]["file"] == "runtime-default"
    assert refusal(site.approver, change) == (409, "blocked_findings")

    fixed = edit(
        site.author, change, bindings=[binding(site.author.revise(revision, CLEAN), names=["web"])]
    )

    assert site.approver.approve(fixed)["state"] == "rolled_out"
    assert [each["revision"]["number"] for each in site.author.items("/bindings")] == [2]


def test_a_waiver_needs_a_reason_and_survives_edits_that_leave_its_rule_alone(site):
    revision, change = bind(site, BLOCKED)
    assert waive(site.author, change, reason="  ").status_code == 422
    assert waive(site.author, change).json()["report"]["unwaived"] == 0

    moved = site.author.revise(
        revision, profile("/tmp/ r,", "/etc/hosts r,", "/proc/sysrq-trigger w,")
    )
    change = edit(site.author, change, bindings=[binding(moved, names=["web"])])
    assert site.author.combinations(change)[0]["findings"][0]["waiver"]["reason"] == "never used"
    assert change["report"]["unwaived"] == 0

    widened = site.author.revise(revision, profile("/proc/sysrq-trigger rw,"))
    assert (
        edit(site.author, change, bindings=[binding(widened, names=["web"])])["report"]["unwaived"]
        == 1
    )


@pytest.mark.parametrize(("scope", "unwaived_later"), [("change", 1), ("profile", 0)])
def test_a_waivers_scope(site, scope, unwaived_later):
    revision, change = bind(site, BLOCKED)
    assert waive(site.author, change, scope="profile").status_code == 403
    waive(site.approver, change, scope=scope).raise_for_status()
    site.approver.approve(change)
    later = site.author.propose(
        revision_ids=[site.author.revise(revision, BLOCKED + "# later\n")["id"]]
    )
    assert later["report"]["unwaived"] == unwaived_later


def test_an_expired_waiver_stops_the_rollout(site):
    _, change = bind(site, BLOCKED)
    waive(site.author, change).raise_for_status()
    site.approver.approve(change, roll_out=False)
    with site.transaction() as tx:
        tx.execute(update(Waiver).values(expires_at=now()))
    assert site.author.refused("POST", f"/changes/{change['id']}/rollout") == (
        409,
        "blocked_findings",
    )


def test_a_broken_expectation_cannot_be_approved(site):
    _, change = bind(site, profile("# expect deny r /etc/shadow", "/etc/* r,"))
    assert "line 2" in change["report"]["faults"][0]
    assert refusal(site.approver, change) == (409, "fault")


def test_an_unapproved_change_gets_nowhere(site):
    _, change = bind(site)
    assert site.admin.refused("POST", f"/changes/{change['id']}/rollout") == (409, "not_approved")
    assert refusal(site.user("colleague", "author"), change) == (403, "forbidden")
    with FakeNode(site) as node:
        assert not node.desired.bindings


def test_nobody_approves_what_they_proposed_edited_or_wrote(site):
    revision, proposed = bind(site, by=site.approver)
    token = Api(
        site.url, site.approver.post("/tokens", {"name": "ci", "role": "approver"})["secret"]
    )
    edited = edit(
        site.approver, bind(site, name="second")[1], bindings=[binding(revision, "second")]
    )
    written = site.author.propose(
        bindings=[binding(site.approver.revise(revision, profile("/a r,")))]
    )
    for change in (proposed, edited, written):
        assert refusal(site.approver, change) == refusal(token, change) == (403, "self_approval")


def test_a_one_person_install_may_approve_its_own_and_the_trail_says_so(site):
    _, change = bind(site, by=site.admin)
    site.admin.put("/settings", {"allow_self_approval": True})
    assert site.admin.approve(change)["state"] == "rolled_out"
    assert site.admin.get("/trail", action="change.self_approved")["total"] == 1


def test_an_edit_voids_the_approval(site):
    revision, change = bind(site)
    approved = site.approver.approve(change, roll_out=False)
    edited = edit(site.author, approved, bindings=[binding(revision, names=["*"])])
    assert (edited["state"], edited["approved_by"]) == ("open", None)
    assert site.author.refused("POST", f"/changes/{change['id']}/rollout") == (409, "not_approved")
    assert refusal(site.approver, change) == (409, "stale_report")
    assert site.author.items("/bindings") == []


def test_an_approval_names_exact_revisions(site):
    revision, change = bind(site)
    site.approver.approve(change, roll_out=False)
    site.author.revise(revision, profile("/** rw,"))
    rolled_out = site.author.post(f"/changes/{change['id']}/rollout")
    assert [each["revision"]["id"] for each in site.author.items("/bindings")] == [revision["id"]]
    form = {
        "version": rolled_out["version"],
        "title": "Again",
        "proposal": {"revision_ids": [revision["id"]]},
    }
    assert site.author.refused("PUT", f"/changes/{change['id']}", form) == (409, "finished")


def test_a_moved_base_voids_the_approval_and_an_unrelated_change_does_not(site):
    _, change = bind(site)
    site.approver.approve(change, roll_out=False)

    site.approver.approve(bind(site, profile("/tmp/ r,"), "unrelated")[1])
    site.settle()
    assert site.author.get(f"/changes/{change['id']}")["state"] == "approved"

    site.ship(
        bindings=[binding(site.author.create_profile("walls", host("deny /etc/hosts r,"), "host"))]
    )
    assert site.author.refused("POST", f"/changes/{change['id']}/rollout")[0] == 409
    site.settle()
    current = site.author.get(f"/changes/{change['id']}")
    assert (current["state"], current["report"]["unwaived"]) == ("open", 1)
    assert current["events"][-1]["kind"] == "approval_voided"


def test_of_two_changes_to_one_binding_that_race_one_wins(site):
    revision, change = bind(site)
    site.approver.approve(change)
    rivals = [
        site.author.propose(
            revision_ids=[site.author.revise(revision, profile(f"/{each} r,"))["id"]]
        )
        for each in "ab"
    ]

    def approve(rival):
        return site.approver.http.post(
            f"/changes/{rival['id']}/reviews", json=approval(rival)
        ).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(approve, rivals * 2)) == [200, 409, 409, 409]
    assert site.author.get("/bindings")["total"] == 1


def test_comments_requests_for_changes_and_closing(site):
    _, change = bind(site)
    path = f"/changes/{change['id']}"
    site.author.post(f"{path}/comments", {"body": "Ready"})
    asked = site.approver.post(
        f"{path}/reviews", approval(change) | {"verdict": "request_changes", "body": "Too wide"}
    )
    assert asked["state"] == "changes_requested"
    closed = site.author.post(f"{path}/close")
    assert [(each["kind"], each["body"]) for each in closed["events"]] == [
        ("proposed", ""),
        ("commented", "Ready"),
        ("changes_requested", "Too wide"),
        ("closed", ""),
    ]
    assert refusal(site.approver, change) == (409, "finished")


@pytest.mark.parametrize("selector", [{"name": ["web"]}, {"names": "web"}, {"names": [""]}])
def test_a_mistyped_selector_is_refused_instead_of_selecting_everything(site, selector):
    proposal = {
        "bindings": [binding(site.author.create_profile("web", CLEAN)) | {"selector": selector}]
    }
    assert site.author.refused("POST", "/changes", {"title": "Web", "proposal": proposal}) == (
        422,
        "invalid",
    )
