import re

from playwright.sync_api import expect

from tests.browser import steps
from tests.browser.steps import button, editor, field, problems, region, underlines

TEXT = (
    "include <tunables/global>\nprofile app {\n  /etc/one r,\n  /etc/two r,\n  /etc/three r,\n}\n"
)


def path_of(revision):
    return f"/profiles/{revision['profile']['id']}"


def head_of(install, revision):
    return install.author.get(path_of(revision))["head"]


def test_errors_and_conflicts_are_underlined_while_typing(visit):
    page = visit("author")
    steps.start_profile(page, "typed", TEXT.replace("\n", "\r\n"))
    expect(problems(page)).to_contain_text("No conflicts")

    steps.type_line(page, "/proc/sys/kernel/hostname rz,", after=3)
    expect(problems(page).get_by_role("article")).to_contain_text("ErrorLine 4")
    expect(problems(page)).not_to_contain_text("No conflicts")
    expect(underlines(page)).to_have_count(1)
    button(page, "Create profile").click()
    expect(page.get_by_role("alert").filter(has_text="Not saved")).to_contain_text("Line 4")

    steps.go_to_end_of_line(page, 4)
    page.keyboard.press("Backspace")
    page.keyboard.press("Backspace")
    page.keyboard.type("w,")
    expect(problems(page)).to_contain_text("BlockedLine 4")
    expect(problems(page)).to_contain_text("write /proc/sys/kernel/hostname")
    expect(underlines(page)).to_have_count(1)

    problems(page).get_by_role("button", name="Narrow it").click()
    expect(editor(page)).to_contain_text("/proc/sys/kernel/hostname r,")
    expect(problems(page)).to_contain_text("No conflicts")
    expect(underlines(page)).to_have_count(0)
    steps.create_profile(page)


def test_a_draft_survives_a_stale_save_a_reload_and_a_lost_session(install, visit):
    first = install.author.create_profile("contested", TEXT)
    page = visit("author", path_of(first))
    steps.type_line(page, "/etc/mine r,", after=2)
    install.approver.revise(first, TEXT.replace("three", "theirs"))

    button(page, "Save").click()

    expect(page.get_by_text("approver saved revision 2 while you were editing")).to_be_visible()
    expect(region(page, "The other edit").locator(".line-insert").first).to_be_visible()
    expect(region(page, "The other edit")).to_contain_text("/etc/theirs r,")
    assert head_of(install, first)["number"] == 2
    page.context.clear_cookies()
    page.reload()
    steps.enter_password(page, "author")
    expect(editor(page)).to_contain_text("/etc/mine r,")
    expect(button(page, "Save")).to_be_disabled()

    button(page, "Merge it into my draft").click()
    steps.save(page)
    merged = TEXT.replace("three", "theirs").replace("{\n", "{\n  /etc/mine r,\n")
    assert head_of(install, first)["text"] == merged


def test_history_shows_what_a_revision_altered_and_restores_an_earlier_one(install, visit):
    first = install.author.create_profile("historic", TEXT)
    install.author.revise(first, TEXT.replace("two", "four"))
    page = visit("author", path_of(first) + "?tab=history")

    expect(region(page, "Newly granted")).to_contain_text("read /etc/four")
    expect(region(page, "Newly revoked")).to_contain_text("read /etc/two")
    expect(page.locator(".line-delete").first).to_be_visible()
    page.get_by_role("button", name="r1 author").click()
    expect(region(page, "Revision 1")).to_be_visible()
    button(page, "Restore").click()
    steps.finish_dialog(page, "Restore")

    expect(region(page, "Revision 3")).to_be_visible()
    assert head_of(install, first)["text"] == TEXT


def test_the_editor_completes_explains_follows_formats_and_answers(install, visit):
    first = install.author.create_profile("assisted", TEXT.replace("  /etc/two", "/etc/two"))
    page = visit("author", path_of(first))
    expect(problems(page)).to_contain_text("No conflicts")

    def complete(typed, suggestion, rest=""):
        steps.type_line(page, typed, after=2)
        expect(page.locator(".suggest-widget.visible .focused")).to_contain_text(suggestion)
        page.keyboard.press("Tab")
        page.keyboard.type(rest)

    complete("capability net_bi", "net_bind_service", ",")
    complete("@{PRO", "@{PROC}", "/uptime r,")
    complete("include <abstractions/names", "abstractions/nameservice")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("F12")
    expect(page.get_by_role("dialog", name="abstractions/nameservice")).to_contain_text("/etc/")
    button(page.get_by_role("dialog"), "Close").click()
    editor(page).get_by_text("net_bind_service").hover()
    expect(page.get_by_text("Listen on ports below 1024.")).to_be_visible()

    steps.open_tab(page, "Test a path")
    field(page, "Path").fill("/proc/uptime")
    expect(steps.row(page, "Read")).to_contain_text("Allowed")
    expect(steps.row(page, "Write")).to_contain_text("Denied")
    button(page, "assisted, line 4").click()

    button(page, "Format").click()
    expect(editor(page).get_by_text(re.compile(r"^\s\s/etc/two")).first).to_be_visible()
    steps.save(page)
    added = [
        "include <abstractions/nameservice>",
        "@{PROC}/uptime r,",
        "capability net_bind_service,",
    ]
    assert head_of(install, first)["text"] == TEXT.replace("{\n", "\n  ".join(["{", *added]) + "\n")


def test_the_keyboard_alone_edits_saves_and_leaves_the_editor(install, visit):
    first = install.author.create_profile("keyed", TEXT)
    page = visit("author", path_of(first))
    expect(problems(page)).to_be_visible()
    expect(editor(page)).to_be_visible()

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"the Tab key never reaches {target}")

    page.keyboard.press("Tab")
    tab_to(button(page, "Details"))
    page.keyboard.press("Enter")
    expect(field(page, "Description")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Details")).to_be_focused()
    tab_to(page.get_by_role("textbox", name="Profile text"))
    page.keyboard.type("# By keyboard\n")
    page.keyboard.press("ControlOrMeta+s")
    expect(page.get_by_text("Saved as revision 2")).to_be_visible()
    page.keyboard.press("Escape")
    tab_to(button(page, "Save"))

    expect(page.get_by_role("tooltip")).to_have_text("Nothing has changed.")
    assert head_of(install, first)["text"] == "# By keyboard\n" + TEXT
