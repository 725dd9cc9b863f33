from datetime import timedelta

import pytest
from sqlalchemy import update

from stockade.accounts.models import ApiToken, BrowserSession, PasswordAttempt
from stockade.core.clock import now
from tests.support.api import PASSWORD, Api


def test_the_set_up_link_works_once(site):
    stranger = Api(site.url)
    form = {"username": "second", "password": PASSWORD}
    assert stranger.get("/auth/session")["needs_setup"]
    assert stranger.refused("POST", "/auth/setup", form | {"token": "a guess"}) == (
        403,
        "setup_link_invalid",
    )

    assert site.admin.session["is_platform_admin"]

    assert stranger.refused("POST", "/auth/setup", form | {"token": site.setup_token})[0] == 403
    assert not stranger.get("/auth/session")["needs_setup"]


def test_a_short_password_is_refused_without_being_repeated(site):
    form = {"token": site.setup_token, "username": "admin", "password": "tiny-pw"}
    response = Api(site.url).http.post("/auth/setup", json=form)
    assert response.status_code == 422
    assert "`password`" in response.json()["message"]
    assert "tiny-pw" not in response.text


def test_signing_in_ignores_the_case_of_the_name_and_signing_out_ends_the_session(site):
    site.user("Mixed.Case", "viewer")
    client = Api(site.url).sign_in(" MIXED.case ")
    cookie = client.http.cookies["stockade_session"]
    client.post("/auth/sign-out")
    assert (
        client.refused("GET", "/profiles", headers={"Cookie": f"stockade_session={cookie}"})[0]
        == 401
    )


def test_the_cookie_is_hidden_from_scripts(site):
    site.user("viewer", "viewer")
    response = Api(site.url).http.post(
        "/auth/sign-in", json={"username": "viewer", "password": PASSWORD}
    )
    assert {"httponly", "samesite=lax"} <= set(response.headers["set-cookie"].lower().split("; "))


@pytest.mark.parametrize("username", ["admin", "nobody"])
def test_wrong_passwords_are_throttled_alike_for_known_and_unknown_users(site, username):
    assert site.admin
    client, wrong = Api(site.url), {"username": username, "password": "not the password"}
    for _ in range(5):
        assert client.refused("POST", "/auth/sign-in", wrong) == (401, "wrong_password")
    response = client.http.post("/auth/sign-in", json=wrong | {"password": PASSWORD})
    assert response.status_code == 429
    assert 0 < int(response.headers["retry-after"]) <= 901

    with site.transaction() as tx:
        tx.execute(update(PasswordAttempt).values(created_at=now() - timedelta(minutes=16)))
    assert client.sign_in("admin").session["user"]["username"] == "admin"


def test_a_write_needs_this_sessions_csrf_token(site):
    body = {"allow_self_approval": True}
    for token in ("", site.author.session["csrf_token"]):
        assert site.admin.refused("PUT", "/settings", body, headers={"X-CSRF-Token": token}) == (
            403,
            "csrf",
        )
    assert site.admin.get("/settings") == {"allow_self_approval": False}


def test_another_site_cannot_sign_a_browser_in(site):
    assert site.admin
    form = {"username": "admin", "password": PASSWORD}
    assert Api(site.url).refused(
        "POST", "/auth/sign-in", form, headers={"Sec-Fetch-Site": "cross-site"}
    ) == (403, "csrf")


def test_sessions_and_tokens_expire(site):
    token = Api(site.url, site.admin.post("/tokens", {"name": "ci"})["secret"])
    assert token.get("/profiles")["total"] == 1
    with site.transaction() as tx:
        for table in (BrowserSession, ApiToken):
            tx.execute(update(table).values(expires_at=now()))
    assert site.admin.refused("GET", "/profiles")[0] == token.refused("GET", "/profiles")[0] == 401


def test_a_new_password_ends_the_other_sessions(site):
    here = site.author
    elsewhere = Api(site.url).sign_in("author")
    change = {"current_password": "a wrong one", "new_password": "another long password"}
    assert here.refused("POST", "/me/password", change) == (403, "wrong_password")
    here.post("/me/password", change | {"current_password": PASSWORD})
    assert here.get("/profiles")
    assert elsewhere.refused("GET", "/profiles")[0] == 401
    assert Api(site.url).sign_in("author", "another long password")
