import gzip

from playwright.sync_api import expect

from tests.browser import steps
from tests.browser.steps import button, link, region


def test_the_set_up_link_leads_to_a_real_conflict_report(console, page):
    page.goto(console.url)
    expect(page.get_by_text("No account exists yet")).to_be_visible()
    steps.set_up(page, console.setup_link)
    expect(page).to_have_url(f"{console.url}/")

    button(page, "See its report").first.click()

    finding = page.get_by_role("article").filter(has_text="swappiness")
    for words in ("Blocked", "@{PROC}/sys/vm/swappiness rw,", "write /proc/sys/vm/swappiness"):
        expect(finding).to_contain_text(words)
    expect(finding).to_contain_text("runtime-default, line")
    expect(button(page, "Approve")).to_be_disabled()
    expect(region(page, "Review")).to_contain_text("blocked findings must be fixed")
    expect(link(page, "allow self-approval")).to_be_visible()
    expect(page.get_by_text("/**.csv rw,")).to_be_hidden()
    page.get_by_text("1 broad finding").click()
    expect(page.get_by_text("/**.csv rw,")).to_be_visible()


def test_signing_in_returns_to_the_link_that_was_asked_for(install, page):
    page.goto(f"{install.url}/profiles?layer=host&q=runtime")
    steps.enter_password(page, "author", "not the password")
    expect(page.get_by_role("alert")).to_contain_text("The user name or password is wrong")

    steps.enter_password(page, "author")

    expect(link(page, "runtime-default")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("runtime")
    expect(page.get_by_role("radio", name="Host")).to_be_checked()
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()


def test_the_first_page_loads_under_250_kb_of_script(install, page):
    scripts = []
    page.on("response", lambda each: each.url.endswith(".js") and scripts.append(each))

    steps.sign_in(page, install.url, "author")
    expect(page.get_by_role("region").first).to_be_visible()

    assert 50_000 < sum(len(gzip.compress(each.body())) for each in scripts) < 250_000
