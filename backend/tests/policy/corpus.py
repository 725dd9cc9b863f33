"""The shared corpus and its oracle, which reads what apparmor_parser compiles."""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path

from stockade.policy.engine import Document

SHARED = Path(os.environ.get("STOCKADE_SHARED", Path(__file__).resolve().parents[4] / "shared"))
APPARMOR = SHARED / "corpus" / "apparmor"
BASE = APPARMOR / "debian" / "apparmor.d"


def _files(*folders):
    found = (path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir()))
    return [
        path for path in found if path.is_file() and not path.name.startswith(("README", "SOURCES"))
    ]


def debian_files():
    """Without the corpus, one name that makes a parametrised test show as skipped."""
    return _files(BASE, BASE.parent / "extra-profiles") or [BASE / "absent"]


def host_files():
    return _files(APPARMOR / "hosts")


@cache
def library(*folders):
    return {
        path.relative_to(folder).as_posix(): path.read_text(errors="surrogateescape")
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file()
    }


def document(path, *extra_folders):
    return Document(str(path), path.read_text(), library(BASE, *extra_folders))


@cache
def oracle():
    spec = importlib.util.spec_from_file_location("oracle", SHARED / "tools" / "oracle.py")
    module = sys.modules["oracle"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compiled(path):
    return oracle().load(str(path), base=str(BASE))


def compiled_text(text, folder):
    path = folder / "profile"
    path.write_text(text)
    return compiled(path)


def allows(profile, witness):
    """Whether a compiled profile allows the access."""
    if "capability" in witness:
        return witness["capability"] in profile.capabilities
    if "family" in witness:
        return (witness["family"], witness["type"]) in profile.network
    who = "owner" if witness["owner"] else "other"
    if witness["permission"] != "l":
        return witness["permission"] in profile.query(witness["path"])[who]
    name = profile.files.walk(witness["path"].encode())
    pair = profile.files.walk(b"\0" + witness["target"].encode(), name)
    bit = oracle().BITS["l"] << oracle().WHO[who]
    return bool(profile.files.accept[name] & profile.files.accept[pair] & bit)


def oracle_conflicts(host, app):
    answer = oracle().conflicts(host, app)
    return {
        *(("file", letter) for letter in answer["file"]),
        *(("capability", name) for name in answer["capabilities"]),
        *(("network", family) for family in answer["network"]),
    }


def known_to_oracle(found):
    """Those findings or changes whose class the oracle reads."""
    return [item for item in found if item.kind in ("file", "capability", "network")]


def named_by(witnesses):
    keys = {"capability": "capability", "family": "network", "path": "file"}
    return {
        (kind, witness["permission" if key == "path" else key])
        for witness in witnesses
        for key, kind in keys.items()
        if key in witness
    }


def our_conflicts(found):
    return named_by(witness for item in known_to_oracle(found) for witness in item.witnesses)
