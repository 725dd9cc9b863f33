"""Input built to blow up is refused or undecided, and the API keeps answering meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stockade.core.compute import MAX_WAITING_REQUESTS
from stockade.core.errors import Throttled
from tests.support.api import approval, binding
from tests.support.policy import CLEAN, profile
from tests.support.services import wait_until

DOUBLING = "@{v0}=aa bb\n" + "".join(f"@{{v{n + 1}}}=@{{v{n}}}@{{v{n}}}\n" for n in range(40))
# To match these, an automaton must remember the last 24 letters.
STARS = [f"/*{first}{'?' * 24}{last}* r," for first, last in ("ab", "ba")]


@pytest.mark.parametrize(
    "text",
    [
        profile("/" + "{a," * 5_000 + "b" + "}" * 5_000 + " r,"),
        DOUBLING + profile("/@{v40} r,"),
        "profile a {" * 5_000,
    ],
    ids=["nested braces", "variable doubling", "nested profiles"],
)
def test_text_past_the_limits_is_refused(site, text):
    assert not site.author.post("/editor/check", {"text": text})["check"]["complete"]
    assert site.author.refused(
        "POST", "/profiles", {"name": "a", "layer": "container", "text": text}
    ) == (422, "invalid_policy")


def test_an_include_cycle_is_harmless(site):
    files = [
        ("files", (f"abstractions/{name}", f"include <abstractions/{other}>\n/{name} r,\n"))
        for name, other in ("ab", "ba")
    ]
    version = site.author.call("POST", "/libraries/upload", data={"name": "Loop"}, files=files)[
        "version"
    ]
    draft = {
        "text": profile("include <abstractions/a>"),
        "library_version_id": version["id"],
        "paths": ["/b"],
    }
    assert site.author.post("/editor/query", draft)["paths"]["/b"]["other"] == "r"


@pytest.mark.slow
def test_a_report_that_runs_out_of_budget_is_undecided_and_cannot_be_approved(site):
    walls = site.author.create_profile("walls", profile(*STARS), "host")
    stars = site.author.create_profile("stars", profile(f"/{'[ab]' * 60} r,"))
    change = site.author.post(
        "/changes", {"title": "Stars", "proposal": {"bindings": [binding(walls), binding(stars)]}}
    )
    assert site.author.post("/editor/check", {"text": CLEAN})["check"]["complete"]
    change = site.author.analysed(change)
    assert any("undecided" in fault for fault in change["report"]["faults"])
    assert (
        site.approver.refused("POST", f"/changes/{change['id']}/reviews", approval(change))[0]
        == 409
    )


def test_a_full_queue_is_refused_while_the_rest_of_the_api_answers(site, tmp_path):
    pool, release = site.context.editor_compute, tmp_path / "release"
    assert site.author
    with ThreadPoolExecutor(MAX_WAITING_REQUESTS + 1) as threads:
        wait = f"import os, time\nwhile not os.path.exists({str(release)!r}): time.sleep(0.05)"
        waiting = [
            threads.submit(pool.answer, exec, wait, seconds=60)
            for _ in range(MAX_WAITING_REQUESTS + 1)
        ]
        refused = wait_until(lambda: [each for each in waiting if each.done()])
        assert isinstance(refused[0].exception(), Throttled)
        assert site.author.refused("POST", "/editor/check", {"text": CLEAN}) == (429, "throttled")
        assert site.author.get("/profiles")["total"] == 1
        release.touch()
    assert site.author.post("/editor/check", {"text": CLEAN})["check"]["complete"]
