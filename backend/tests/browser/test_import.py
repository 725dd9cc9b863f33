import shutil

from playwright.sync_api import expect

from tests.browser import steps
from tests.browser.steps import button, field, link, region, row

FILES = {
    "usr.bin.good": "profile good {\r\n  include <abstractions/own>\r\n}\r\n",
    "usr.bin.bad": "profile bad {\n  /etc/a rz,\n}\n",
    "abstractions/own": "/etc/own r,\n",
}


def write_folder(tmp_path):
    folder = tmp_path / "apparmor.d"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_folder_is_imported_with_a_result_for_each_file(visit, tmp_path):
    page = visit("author", "/profiles/import")

    field(page, "Folder").set_input_files(write_folder(tmp_path))
    button(page, "Import").click()

    result = region(page, "Result")
    expect(result.get_by_role("group").filter(has_text="Failed")).to_contain_text("usr.bin.bad")
    expect(row(result, "usr.bin.bad")).to_contain_text("line 2")
    link(result, "usr.bin.good").click()
    expect(steps.problems(page)).to_contain_text("No conflicts")
    expect(field(page, "Library").locator("option:checked")).to_have_text("Imported v1")
    field(page, "Library").select_option(label="Starter v1")
    expect(steps.problems(page)).to_contain_text("ErrorLine 2")


def test_a_tarball_becomes_a_library_whose_files_can_be_read(visit, tmp_path):
    write_folder(tmp_path)
    tarball = shutil.make_archive(tmp_path / "upload", "gztar", tmp_path, "apparmor.d")
    page = visit("author", "/libraries")

    button(page, "Add a library").click()
    expect(page.get_by_role("radio", name="This server's")).to_be_disabled()
    field(page, "Files").set_input_files(tarball)
    link(steps.fill_dialog(page, "Import", {"Name": "Packed"}), "Packed v1").click()

    button(page, "abstractions/own").click()
    expect(region(page, "abstractions/own")).to_contain_text("/etc/own r,")
