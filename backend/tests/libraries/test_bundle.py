import io
import tarfile

import pytest

from stockade.core.errors import Invalid, TooLarge
from stockade.libraries import bundle


def read(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for fields in members:
            member = tarfile.TarInfo()
            for name, value in fields.items():
                setattr(member, name, value)
            archive.addfile(member, io.BytesIO(b"#" * member.size))
    return bundle.from_uploads([("policy.TGZ", packed.getvalue())])


def test_links_and_names_that_climb_are_named_and_left_out():
    found = read(
        {"name": "ok"},
        {"name": "../up"},
        {"name": "link", "type": tarfile.SYMTYPE, "linkname": "ok"},
    )
    assert list(found.files) == ["ok"]
    assert [each.path for each in found.skipped] == ["../up", "link"]


def test_the_root_is_the_folder_that_holds_the_include_folders():
    found = read(
        {"name": "backup/aa/tunables/global"}, {"name": "backup/aa/web"}, {"name": "backup/notes"}
    )
    assert list(found.files) == ["tunables/global", "web"]
    assert [each.path for each in found.skipped] == ["backup/notes"]


def test_an_empty_folder_is_kept_for_the_includes_that_name_it():
    folders = [
        {"name": name, "type": tarfile.DIRTYPE} for name in (".", "aa", "aa/web.d", "aa/cache")
    ]
    found = read(*folders, {"name": "aa/web"}, {"name": "aa/other.d/.gitkeep"})
    assert list(found.files) == ["other.d/.keep", "web", "web.d/.keep"]


def test_what_a_mac_adds_is_ignored():
    found = read(
        {"name": "aa/web"},
        {"name": "aa/._web"},
        {"name": "aa/.DS_Store"},
        {"name": "__MACOSX/aa/web"},
    )
    assert (list(found.files), found.skipped) == (["web"], [])


@pytest.mark.parametrize(
    "members",
    [
        [{"name": str(number)} for number in range(bundle.MAX_FILES + 1)],
        [{"name": "huge", "size": bundle.MAX_TOTAL_BYTES + 1}],
        [{"name": "a" * 100_000}],
    ],
    ids=["many files", "one huge file", "a huge header"],
)
def test_limits(members):
    with pytest.raises(TooLarge):
        read(*members)


def test_what_is_no_tarball_says_so():
    with pytest.raises(Invalid, match="not a tarball"):
        bundle.from_uploads([("policy.tar.gz", b"profile web {}\n")])


def test_utf_16_is_named_as_the_cause():
    found = bundle.from_uploads(
        [(codec, "profile a {}".encode(codec)) for codec in ("utf-16", "utf-16-le")]
    )
    assert not found.files
    assert [("UTF-8" in each.reason) for each in found.skipped] == [True, True]
