"""A signed-in client of the HTTP API, with the steps that many tests take."""

import httpx

from tests.support.services import wait_until

PASSWORD = "correct horse battery"


class Api:
    """`get`, `post` and the like expect success and return the JSON; `http` is the raw client."""

    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP on loopback: loading the system's certificates would only cost time.
        self.http = httpx.Client(
            base_url=f"{url}/api/v1", headers=headers, timeout=120, verify=False
        )
        self.session = None

    def start_session(self, path, body):
        self.session = self.post(path, body)
        self.http.headers["X-CSRF-Token"] = self.session["csrf_token"]
        return self

    def sign_in(self, username, password=PASSWORD):
        return self.start_session("/auth/sign-in", {"username": username, "password": password})

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, path, json=body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path, /, **parameters):
        return self.call("GET", path, params=parameters or None)

    def items(self, path, /, **parameters):
        return self.get(path, **parameters)["items"]

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def put(self, path, body):
        return self.call("PUT", path, body)

    def refused(self, method, path, body=None, **options):
        """The status and the error's code."""
        response = self.http.request(method, path, json=body, **options)
        assert not response.is_success, f"{method} {path} succeeded: {response.text}"
        return response.status_code, response.json()["code"]

    def create_profile(self, name, text, layer="container", **fields):
        """Returns its first revision."""
        return self.post("/profiles", {"name": name, "text": text, "layer": layer, **fields})[
            "head"
        ]

    def revise(self, revision, text):
        path = f"/profiles/{revision['profile']['id']}"
        return self.post(
            f"{path}/revisions", {"base_number": self.get(path)["head_number"], "text": text}
        )

    def propose(self, title="A change", **proposal):
        """Returns the change once its report has ended."""
        return self.analysed(self.post("/changes", {"title": title, "proposal": proposal}))

    def analysed(self, change, seconds=120):
        def ended():
            current = self.get(f"/changes/{change['id']}")
            return current["report"]["state"] != "running" and current

        return wait_until(ended, seconds, "the report")

    def combinations(self, change, **parameters):
        return self.items(f"/changes/{change['id']}/combinations", **parameters)

    def approve(self, change, roll_out=True):
        return self.post(f"/changes/{change['id']}/reviews", approval(change, roll_out))

    def enrolment_token(self, **labels):
        return self.post("/enrolment-tokens", {"labels": labels})["token"]


def approval(change, roll_out=True):
    return {"verdict": "approve", "report_id": change["report"]["id"], "roll_out": roll_out}


def binding(
    revision, name=None, *, id=None, mode="enforce", priority=0, own_namespace=False, **selector
):
    return {
        "id": id,
        "name": name or revision["profile"]["name"],
        "revision_id": revision["id"],
        "mode": mode,
        "priority": priority,
        "own_namespace": own_namespace,
        "selector": selector,
    }
