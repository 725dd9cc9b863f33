import io
import tarfile

import pytest

from tests.support.policy import CLEAN, profile

FOLDER = {
    "usr.bin.web": profile("include <abstractions/site>").encode(),
    "broken": b"profile broken {\n  /a z,\n}\n",
    "latin": b"# caf\xe9\n" + CLEAN.encode(),
    "README": b"Profiles of this machine.\n",
    "abstractions/site": b"\xef\xbb\xbf/srv/** r,\r\n",
}


def tarball(files, prefix=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(prefix + name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return {"apparmor.tar.gz": packed.getvalue()}


def upload(client, files, **form):
    parts = [("files", pair) for pair in files.items()]
    return client.call("POST", "/profiles/import", files=parts, data={"layer": "container", **form})


def results(imported):
    return {each["path"].rpartition("apparmor.d/")[2]: each["result"] for each in imported["files"]}


@pytest.mark.parametrize(
    "files",
    [
        FOLDER,
        {f"apparmor.d/{name}": each for name, each in FOLDER.items()},
        tarball(FOLDER, "./etc/apparmor.d/"),
    ],
)
def test_files_a_folder_and_a_tarball_give_the_same(site, files):
    imported = upload(site.author, files)
    assert results(imported) == {
        "usr.bin.web": "created",
        "broken": "failed",
        "latin": "skipped",
        "README": "skipped",
        "abstractions/site": "library",
    }
    details = {each["path"].rpartition("/")[2]: each["detail"] for each in imported["files"]}
    assert details["broken"].startswith("line 2")
    assert details["latin"].startswith("line 1 is not UTF-8")
    version = imported["library"]["version"]["id"]
    assert (
        site.author.get(f"/library-versions/{version}/file", path="abstractions/site")["text"]
        == "/srv/** r,\n"
    )


def test_importing_again_replaces_nothing_unless_asked(site):
    upload(site.author, {"web": CLEAN.encode()})
    assert results(upload(site.author, {"web": CLEAN.encode()})) == {"web": "unchanged"}
    edited = {"web": profile("/tmp/ r,").encode()}
    assert results(upload(site.author, edited)) == {"web": "skipped"}
    assert results(upload(site.author, edited, update_existing=True)) == {"web": "updated"}


def test_another_team_adds_no_library(site):
    outsider = site.user("outsider", "author", site.team("shop"))
    imported = upload(outsider, FOLDER)
    assert imported["library"] is None
    assert results(imported)["abstractions/site"] == "skipped"
    assert outsider.get("/libraries")["total"] == 1


def test_an_admin_imports_the_servers_own_folder_without_following_links(site, tmp_path):
    folder = tmp_path / "apparmor.d"
    (folder / "abstractions").mkdir(parents=True)
    (folder / "abstractions/site").write_text("/srv/** r,\n")
    (tmp_path / "secret").write_text("not policy")
    (folder / "abstractions/link").symlink_to(tmp_path / "secret")
    site.settings.server_library = folder

    imported = site.admin.post("/libraries/from-server", {"name": "Server"})

    assert site.admin.get(f"/library-versions/{imported['version']['id']}")["paths"] == [
        "abstractions/site"
    ]
    assert [each["path"] for each in imported["skipped"]] == ["abstractions/link"]
    assert not site.admin.post("/libraries/from-server", {"name": "Server"})["created"]
    assert site.admin.refused("POST", "/libraries/from-server", {"name": "starter"})[0] == 409


@pytest.mark.corpus
@pytest.mark.slow
def test_debians_whole_folder(site, shared):
    folder = shared / "corpus/apparmor/debian/apparmor.d"
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
    imported = upload(site.author, tarball(files, "apparmor.d/"))
    assert [each for each in imported["files"] if each["result"] == "failed"] == []
    created = {each["path"] for each in imported["files"] if each["result"] == "created"}
    # Debian ships that one with nothing but a comment.
    assert created == {name for name in files if "/" not in name} - {"usr.sbin.mariadbd"}
