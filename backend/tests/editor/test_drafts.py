from tests.support.api import binding
from tests.support.policy import BLOCKED, CLEAN, host, profile


def test_a_draft_is_checked_against_the_hosts_that_its_profile_is_bound_under(site):
    web = site.author.create_profile("web", CLEAN)
    walls = site.author.create_profile("walls", host("deny /srv/** w,"), "host")
    site.ship(
        bindings=[
            binding(walls, node_labels={"pool": "a"}),
            binding(web, node_labels={"pool": "a"}),
        ]
    )
    draft = {"text": profile("/srv/data w,", "/proc/sysrq-trigger w,")}

    def lines(**fields):
        [checked] = site.author.post("/editor/check", draft | fields)["check"]["profiles"]
        return [(each["rule"]["line"], each["hosts"]) for each in checked["findings"]]

    assert lines() == [(3, ["runtime-default"])]
    assert lines(profile_id=web["profile"]["id"]) == [(2, ["walls"])]


def test_text_that_does_not_parse_is_never_clean(site):
    answer = site.author.post("/editor/check", {"text": "profile web {\n  /a r\n"})
    assert not answer["check"]["complete"]
    assert answer["diagnostics"][0]["severity"] == "error"


def test_the_line_that_decides_a_path(site):
    answer = site.author.post(
        "/editor/query", {"text": BLOCKED, "paths": ["/etc/hosts", "/proc/sysrq-trigger"]}
    )["paths"]
    assert answer["/etc/hosts"]["other"] == "r"
    assert answer["/proc/sysrq-trigger"]["other"] == ""
    assert ("deny", "host") in [
        (each["effect"], each["layer"]) for each in answer["/proc/sysrq-trigger"]["rules"]
    ]


def test_symbols_and_format(site):
    draft = {"text": "include <tunables/global>\nprofile web {\n@{HOME}/a    r, # notes\n}\n"}
    symbols = site.author.post("/editor/symbols", draft)
    assert "@{HOME}" in [each["name"] for each in symbols["variables"]]
    assert symbols["includes"][0]["files"] == ["tunables/global"]
    assert "  @{HOME}/a r," in site.author.post("/editor/format", draft)["text"]


def test_the_matrix(site):
    web = site.author.create_profile("web", BLOCKED)
    walls = site.author.create_profile("walls", host(), "host")
    site.ship(bindings=[binding(walls), binding(web)])
    matrix = site.author.get("/matrix")
    [row] = matrix["items"]
    cells = site.author.get(
        f"/revisions/{web['id']}/counts", host_revision_id=[each["id"] for each in matrix["hosts"]]
    )
    assert [each["profile"]["name"] for each in matrix["hosts"]] == ["runtime-default", "walls"]
    assert [each["counts"]["blocked"] for each in cells] == [1, 0]
    assert row["bound_under"] == [walls["profile"]["id"]]


def test_a_class_that_is_not_judged_is_named_in_the_matrix_and_the_report(site):
    web = site.author.create_profile("web", profile("dbus send bus=system,"))
    [default] = site.author.get("/matrix")["hosts"]
    [cell] = site.author.get(f"/revisions/{web['id']}/counts", host_revision_id=default["id"])
    [combination] = site.author.combinations(site.author.propose(bindings=[binding(web)]))
    assert cell["not_analysed"] == combination["not_analysed"] == ["dbus"]
