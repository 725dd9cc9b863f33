"""Debian's profiles and real runtimes' host profiles, as documents."""

import importlib.util
import sys
from functools import cache

from stockade.policy.apparmor.document import Document


@cache
def oracle(shared):
    spec = importlib.util.spec_from_file_location("merge_oracle", shared / "tools" / "oracle.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def base(shared):
    return shared / "corpus/apparmor/debian/apparmor.d"


@cache
def library(shared):
    return {
        f"{path.relative_to(base(shared))}{'/' * path.is_dir()}": (
            "" if path.is_dir() else path.read_text()
        )
        for path in base(shared).rglob("*")
    }


def document(shared, path):
    return Document(path.name, path.read_text(), library(shared))


def host_path(shared, name):
    return shared / "corpus/apparmor/hosts" / name


def profile_paths(shared):
    folders = (base(shared), base(shared).with_name("extra-profiles"))
    without_profile = ("README", "usr.sbin.mariadbd")
    paths = (path for folder in folders for path in sorted(folder.iterdir()))
    return [path for path in paths if path.is_file() and path.name not in without_profile]
