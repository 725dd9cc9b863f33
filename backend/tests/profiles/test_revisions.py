from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.policy import BLOCKED, CLEAN, profile


def test_history_and_restore(site):
    first = site.author.create_profile("web", CLEAN)
    path = f"/profiles/{first['profile']['id']}"
    site.author.revise(first, BLOCKED)
    restored = site.author.post(f"{path}/restore", {"base_number": 2, "number": 1})
    assert (restored["number"], restored["text"]) == (3, CLEAN)
    assert [each["number"] for each in site.author.items(f"{path}/revisions")] == [3, 2, 1]
    assert site.author.get(f"{path}/revisions/2")["text"] == BLOCKED


def test_a_stale_save_is_refused_and_shows_the_other_edit(site):
    first = site.author.create_profile("web", CLEAN)
    site.approver.revise(first, BLOCKED)
    response = site.author.http.post(
        f"/profiles/{first['profile']['id']}/revisions",
        json={"base_number": 1, "text": profile("/tmp/ r,")},
    )
    problem = response.json()
    assert (response.status_code, problem["code"]) == (409, "stale_revision")
    assert (problem["head"]["author"], problem["head"]["text"]) == ("approver", BLOCKED)


def test_of_saves_that_race_one_wins(site):
    path = f"/profiles/{site.author.create_profile('web', CLEAN)['profile']['id']}/revisions"

    def save(number):
        return site.author.http.post(
            path, json={"base_number": 1, "text": profile(f"/{number} r,")}
        ).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(save, range(4))) == [201, 409, 409, 409]


def test_text_as_windows_saves_it_is_the_same_revision(site):
    first = site.author.create_profile("web", CLEAN)
    assert site.author.revise(first, "\ufeff" + CLEAN.replace("\n", "\r\n"))["id"] == first["id"]


def test_an_error_comes_with_its_position_and_saves_nothing(site):
    response = site.author.http.post(
        "/profiles", json={"name": "web", "layer": "container", "text": profile("/a r,", "/b z,")}
    )
    assert response.json()["code"] == "invalid_policy"
    assert response.json()["diagnostics"][0]["line"] == 3
    assert site.author.get("/profiles", q="web")["total"] == 0


def test_common_includes_work_at_once(site):
    includes = (
        "#include <abstractions/base>",
        "#include <abstractions/nameservice>",
        "@{HOME}/notes r,",
    )
    revision = site.author.create_profile(
        "web", "#include <tunables/global>\n" + profile(*includes)
    )
    assert revision["library_version"]["library"]["is_starter"]


@pytest.mark.parametrize(
    "line",
    [
        'include "/etc/shadow"',
        "#include </etc/shadow>",
        "include <../../../../../../etc/shadow>",
        'abi "/etc/shadow",',
    ],
)
def test_an_include_reads_no_file_of_the_server(site, line):
    draft = {"text": f"{line}\n{CLEAN}"}
    saved = site.author.http.post("/profiles", json=draft | {"name": "web", "layer": "container"})
    checked = site.author.post("/editor/check", draft)
    assert saved.json()["code"] == "invalid_policy"
    assert not checked["check"]["complete"]
    assert "root:" not in saved.text + str(checked)


def test_the_default_host_is_read_only(site):
    [default] = site.admin.items("/profiles", layer="host")
    assert (default["name"], default["is_builtin"]) == ("runtime-default", True)
    assert (
        site.admin.refused(
            "POST", f"/profiles/{default['id']}/revisions", {"base_number": 1, "text": CLEAN}
        )[0]
        == 403
    )


def test_archiving_hides_a_profile_and_keeps_it(site):
    path = f"/profiles/{site.author.create_profile('web', CLEAN)['profile']['id']}"
    site.author.call("PATCH", path, {"archived": True})
    assert site.author.get("/profiles", q="web")["total"] == 0
    assert site.author.get("/profiles", q="web", archived=True)["total"] == 1
