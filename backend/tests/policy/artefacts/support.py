"""Compiles artefacts from short texts, and hands them to the real apparmor_parser."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from stockade.policy.apparmor.document import Document
from stockade.policy.apparmor.resolver import resolve
from stockade.policy.artefacts import ABI_PATH, compile_artefacts, render
from stockade.policy.builtin import runtime_default, starter_library

ID = "0123456789abcdef" * 4
ROOT = f"stockade-{ID}"
LIBRARY = starter_library()
DEFAULT_HOST = runtime_default()
PARSER = shutil.which("apparmor_parser", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")


def documents(hosts):
    return [Document(f"host{number}", text, LIBRARY) for number, text in enumerate(hosts, 1)]


def build(container, hosts=(DEFAULT_HOST,), mode="enforce", own_namespace=False):
    document = container and Document("app", container, LIBRARY)
    return compile_artefacts(documents(hosts), document, mode, own_namespace)


@contextmanager
def on_disk(policy, container_id=ID, shared_pid=False):
    """The base folder, and each rendered file with its path."""
    with tempfile.TemporaryDirectory() as name:
        base = Path(name)
        (base / ABI_PATH).parent.mkdir()
        (base / ABI_PATH).write_text(policy.abi)
        files = [
            (file, base / str(number))
            for number, file in enumerate(render(policy, container_id, shared_pid))
        ]
        for file, path in files:
            path.write_text(file.text)
        yield base, files


def run_parser(base, path, *options):
    assert PARSER, "apparmor_parser is missing: install Debian's apparmor package"
    command = [PARSER, "--config-file=/dev/null", "-QKq", "-j0", f"--base={base}", *options, path]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode() + path.read_text()
    return done.stdout


def compile_binary(policy, container_id=ID, features=None):
    with on_disk(policy, container_id) as (base, files):
        features = f"--kernel-features={features or base / ABI_PATH}"
        return [
            run_parser(base, path, "-S", features, *["-n", file.namespace] * bool(file.namespace))
            for file, path in files
        ]


def loaded_names(policy):
    """The names that the real parser gives the profiles, once it has compiled them."""
    compile_binary(policy)
    with on_disk(policy) as (base, files):
        return {
            (f":{file.namespace}:" if file.namespace else "") + name
            for file, path in files
            for name in run_parser(base, path, "--names").decode().splitlines()
        }


def profiles(compiled, feature_class="parser-3", shared_pid=False):
    """The artefact's profiles as the engine reads them, by name."""
    policy = compiled.variants[feature_class]
    if feature_class == "parser-3":
        compile_binary(policy)
    return {
        profile.name: profile
        for file in render(policy, ID, shared_pid)
        for profile in resolve(Document("artefact", file.text, {ABI_PATH: policy.abi})).profiles
    }


def lines(profile):
    return {rule.text() for rule in profile.rules if not rule.implicit}


def codes(compiled):
    return {note.code for note in compiled.notes if note.code != "host-flag"}
