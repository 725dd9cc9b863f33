from tests.support.api import PASSWORD, Api
from tests.support.policy import CLEAN

NEW_PROFILE = {"name": "web", "layer": "container", "text": CLEAN}


def test_disabling_a_user_ends_their_sessions_and_tokens(site):
    token = Api(site.url, site.author.post("/tokens", {"name": "ci"})["secret"])
    site.admin.call("PATCH", f"/users/{site.author.session['user']['id']}", {"disabled": True})
    assert site.author.refused("GET", "/profiles")[0] == token.refused("GET", "/profiles")[0] == 401
    assert (
        Api(site.url).refused(
            "POST", "/auth/sign-in", {"username": "author", "password": PASSWORD}
        )[0]
        == 401
    )


def test_the_last_admin_stays(site):
    me, team = site.admin.session["user"]["id"], site.admin.session["teams"][0]["id"]
    assert site.admin.refused("PATCH", f"/users/{me}", {"disabled": True}) == (409, "last_admin")
    assert site.admin.refused("PUT", f"/teams/{team}/members/admin", {"role": "viewer"}) == (
        409,
        "last_admin",
    )
    assert site.admin.refused("DELETE", f"/teams/{team}/members/admin") == (409, "last_admin")
    assert site.admin.get("/auth/session")["is_platform_admin"]


def test_a_token_never_has_more_than_its_user(site):
    assert site.author.refused("POST", "/tokens", {"name": "ci", "role": "admin"})[0] == 403
    token = Api(site.url, site.author.post("/tokens", {"name": "ci", "role": "author"})["secret"])
    assert token.post("/profiles", NEW_PROFILE)["head"]["author"] == "author"
    assert token.refused("POST", "/tokens", {"name": "longer"})[0] == 403

    team = site.admin.session["teams"][0]["id"]
    site.admin.put(f"/teams/{team}/members/author", {"role": "viewer"})
    assert token.refused("POST", "/profiles", NEW_PROFILE | {"name": "other"})[0] == 403


def test_a_token_is_shown_once_and_can_be_revoked(site):
    created = site.author.post("/tokens", {"name": "ci"})
    assert created["secret"] not in str(site.admin.get("/tokens")) + str(site.admin.get("/trail"))
    path = f"/tokens/{created['token']['id']}"
    assert site.approver.refused("DELETE", path)[0] == 404
    site.admin.call("DELETE", path)
    assert Api(site.url, created["secret"]).refused("GET", "/profiles")[0] == 401


def test_a_teams_admin_manages_its_members_but_not_its_scope(site):
    team = site.team("shop", node_labels={"team": "shop"})
    lead = site.user("lead", "admin", team)
    assert site.author
    lead.put(f"/teams/{team['id']}/members/author", {"role": "approver"})
    assert [
        (each["user"]["username"], each["role"])
        for each in lead.items(f"/teams/{team['id']}/members")
    ] == [
        ("author", "approver"),
        ("lead", "admin"),
    ]
    assert lead.refused("PUT", f"/teams/{team['id']}", {"name": "shop", "scope": {}})[0] == 403
    platform = site.admin.session["teams"][0]["id"]
    assert lead.refused("PUT", f"/teams/{platform}/members/lead", {"role": "admin"})[0] == 404


def test_an_unusable_name_is_explained_in_words(site):
    response = site.admin.http.post("/users", json={"username": "two words", "password": PASSWORD})
    assert response.json()["message"].startswith("`username`: must start with a letter or digit")
