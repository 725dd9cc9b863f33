"""The main job, with every real part: browser, PostgreSQL, Redis, Celery, agent, Docker, kernel."""

from playwright.sync_api import expect

from tests.browser import steps
from tests.kernel.agent_node import enrolled_node
from tests.support.services import wait_until

FILES = ("a", "b", "c")
# Only the shell's own `read`, so that it is this one process that opens each file. It never
# runs exec again, which would hide a label that had stopped following updates.
WORKLOAD = f"""
while :; do
  readable=
  for name in {" ".join(FILES)}; do
    read line 2>/dev/null < /data/$name && readable=$readable$name
  done
  echo "$$ $readable"
  sleep 1
done
"""


def text(readable):
    rules = [
        "/bin/* mrix,",
        "/dev/null w,",
        "/data/workload r,",
        *(f"/data/{name} r," for name in readable),
    ]
    return "profile web {\n" + "".join(f"  {rule}\n" for rule in rules) + "}\n"


def test_edit_review_approve_enforce_and_revise(production_console, guest, new_page):
    console = production_console
    assert console.author and console.approver
    author = steps.sign_in(new_page(), console.url, "author")
    approver = steps.sign_in(new_page(), console.url, "approver")

    def approve(change_url):
        rollout = steps.approve(approver, change_url)
        expect(rollout.get_by_role("row").last).to_contain_text("Applied", timeout=180_000)

    def wait_for_output(expected):
        wait_until(lambda: guest.run("docker logs --tail 1 web").stdout == expected, 120, expected)

    with enrolled_node(guest, console) as node:
        guest.run("stockade-agent install --no-service")
        node.start_agent()
        for name in FILES:
            guest.put(f"/srv/journey/{name}", "content\n")
        guest.put("/srv/journey/workload", WORKLOAD)

        # The author types a rule that the host denies, sees the finding, and takes the rule out.
        steps.start_profile(author, "web", text("a"))
        steps.type_line(author, "/proc/sysrq-trigger w,", after=2)
        expect(steps.problems(author)).to_contain_text("/proc/sysrq-trigger")
        expect(steps.problems(author)).to_contain_text("Blocked")
        expect(steps.underlines(author).first).to_be_visible()
        author.keyboard.press("ControlOrMeta+Shift+K")
        expect(steps.underlines(author)).to_have_count(0)
        profile_url = steps.create_profile(author)
        approve(steps.propose(author, "web"))

        node.run("web", "-v /srv/journey:/data:ro", "sh /data/workload")
        wait_for_output("1 a\n")
        started = guest.run("docker inspect -f '{{.State.Pid}} {{.State.StartedAt}}' web").stdout

        denials = steps.open_container(approver, "web")
        expect(denials).to_contain_text("/data/b")
        expect(approver.get_by_role("main")).to_contain_text("Enforced")
        expect(denials).not_to_contain_text("/data/a")

        for readable in ("b", "c", "ac"):
            author.goto(profile_url)
            steps.paste(author, text(readable))
            steps.save(author)
            approve(steps.propose(author))
            wait_for_output(f"1 {readable}\n")

        assert (
            guest.run("docker inspect -f '{{.State.Pid}} {{.State.StartedAt}}' web").stdout
            == started
        )
        assert node.shows("web", "enforced")["applied"]["container"]["number"] == 4
