from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from stockade.trail import service as trail
from tests.support.policy import CLEAN


def tamper(site, statement):
    """As someone with the database's password could."""
    with site.transaction() as tx:
        drops = (
            ["append_only ON trail"] if tx.on_postgresql else ["trail_no_update", "trail_no_delete"]
        )
        for trigger in drops:
            tx.execute(text(f"DROP TRIGGER {trigger}"))
        tx.execute(text(statement))


def test_acts_are_recorded_and_the_chain_holds(site):
    site.author.create_profile("wéb <b>", CLEAN)
    entry = site.admin.items("/trail", action="profile.", actor="author")[0]
    assert (entry["action"], entry["subject"], entry["details"]) == (
        "profile.created",
        "wéb <b>",
        {"revision": 1},
    )
    head = site.admin.get("/trail/head")
    assert site.admin.get("/trail/verification", **head) == {
        "intact": True,
        "entries": head["sequence"],
        "head_checked": True,
        "problem": None,
    }


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE trail SET actor = 'other' WHERE sequence = 2", "entry 2 was altered"),
        ("UPDATE trail SET details = '{}' WHERE sequence = 2", "entry 2 was altered"),
        ("DELETE FROM trail WHERE sequence = 2", "entry 2 is missing"),
        ("DELETE FROM trail WHERE sequence > 2", "the trail ends at entry 2"),
        ("DELETE FROM trail", "the trail is empty"),
    ],
)
def test_tampering_shows(site, statement, problem):
    head = site.admin.get("/trail/head")
    tamper(site, statement)
    verdict = site.admin.get("/trail/verification", **head)
    assert not verdict["intact"]
    assert verdict["problem"].startswith(problem)


def test_a_cut_end_that_has_grown_again_shows(site):
    head = site.admin.get("/trail/head")
    tamper(site, f"DELETE FROM trail WHERE sequence = {head['sequence']}")
    assert site.author
    assert (
        "not the one in the exported head"
        in site.admin.get("/trail/verification", **head)["problem"]
    )


def test_writers_at_once_make_one_chain(site):
    def write(number):
        with site.transaction() as tx:
            trail.record(tx, "test", "test.wrote", str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    assert site.admin.get("/trail", action="test.")["total"] == 40
    assert site.admin.get("/trail/verification")["intact"]
