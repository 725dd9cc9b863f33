"""Debian's profiles under docker-default: the kernel's answers for the merged profile and for the
true stack of the texts as written."""

import re

import pytest

from stockade.policy import engine
from stockade.policy.analysis.patterns import overlap
from stockade.policy.apparmor.rules import FileRule
from stockade.policy.artefacts import compile_artefacts
from stockade.policy.artefacts.layers import load_layer
from stockade.policy.artefacts.merged import ROOT
from stockade.policy.artefacts.model import ID_PLACEHOLDER
from stockade.policy.artefacts.names import name_profiles
from tests.kernel.merge_node import kernel_of
from tests.policy.artefacts import corpus
from tests.policy.artefacts.support import compile_binary, run_parser

pytestmark = pytest.mark.corpus

SAMPLE = ("usr.sbin.apache2", "usr.sbin.cupsd", "usr.sbin.haveged", "usr.bin.tcpdump")
# The kernel's own tables answer for paths, which then need not exist. Sockets are really opened.
ASK = r"""
import json, os, socket, sys

def letters(label, path):
    query = os.open("/sys/kernel/security/apparmor/.access", os.O_RDWR)
    os.write(query, b"labelall\0" + label.encode() + b"\0\2" + os.fsencode(path))
    allowed = int(os.read(query, 200).split()[1], 16)
    os.close(query)
    return "".join(letter for letter, bit in BITS.items() if allowed & bit)

def opens(label, family, kind):
    if os.fork() == 0:
        with open("/proc/self/attr/current", "w") as current:
            current.write("changeprofile " + label)
        try:
            socket.socket(FAMILIES[family], getattr(socket, "SOCK_" + kind.upper()))
        except OSError as error:
            os._exit(2 if error.errno == 13 else 0)
        os._exit(0)
    return {0: True, 2: False}[os.waitstatus_to_exitcode(os.wait()[1])]

BITS = {"x": 1, "w": 2, "r": 4, "a": 8, "k": 0x8000, "m": 0x10000}
FAMILIES = {"unix": 1, "inet": 2, "inet6": 10, "netlink": 16, "alg": 38}
labels, paths, sockets = json.load(sys.stdin)
answers = [{" ".join(pair): opens(label, *pair) for pair in sockets} for label in labels]
for user, who in ((0, "owner"), (1, "other")):
    os.seteuid(user)
    for label, answer in zip(labels, answers):
        answer.update({f"{who} {path}": letters(label, path) for path in paths})
json.dump(answers, sys.stdout)
"""
SOCKETS = [("unix", "stream"), ("inet", "stream"), ("inet6", "dgram"), ("netlink", "raw")]


@pytest.fixture
def compare(guest, shared, tmp_path):
    host_text = corpus.host_path(shared, "docker-default").read_text()
    (tmp_path / "host").write_text(host_text.replace("docker-default", "corpus-host"))
    host = corpus.document(shared, tmp_path / "host")
    features = tmp_path / "features"

    def as_written(text, *options):
        (tmp_path / "text").write_text(re.sub(r"(?<=[(,]) *complain", "enforce", text))
        pins = (f"--kernel-features={features}", f"--policy-features={features}")
        return run_parser(corpus.base(shared), tmp_path / "text", "-S", *pins, *options)

    def run(path, number):
        """How many of the analysis' witnesses the kernel confirmed."""
        container, container_id = corpus.document(shared, path), f"{number:064x}"
        compiled = compile_artefacts([host], container, "enforce")
        if compiled.stacked:
            return 0
        [binary] = compile_binary(compiled.variants["parser-3"], container_id, features)
        kernel.load_binary(binary, ROOT.replace(ID_PLACEHOLDER, container_id))
        kernel.load_binary(as_written(container.text, "-n", f"w{number}"), "", f"w{number}")
        layer = load_layer(container)
        labels = name_profiles(layer, ROOT, in_namespace=False).labels
        reports = {report.name: report for report in engine.check(container, [host]).profiles}
        return sum(
            compare_profile(
                kernel,
                profile,
                [
                    witness
                    for found in reports[profile.name].findings
                    for witness in found.witnesses
                ],
                labels[profile.name].replace(ID_PLACEHOLDER, container_id),
                f"corpus-host//&:w{number}:{profile.name}",
            )
            for profile in layer.profiles
        )

    with kernel_of(guest) as kernel:
        features.write_text(kernel.features_file())
        kernel.load_binary(as_written(host.text), "corpus-host")
        yield run


def compare_profile(kernel, profile, witnesses, merged_label, stack_label):
    files = [
        w for w in witnesses if w.get("permission") in tuple("rwakmx") and "transition" not in w
    ]
    sockets = [(w["family"], w["type"]) for w in witnesses if w.get("family") == "alg"]
    patterns = {rule.pattern for rule in profile.rules if isinstance(rule, FileRule)}
    paths = {overlap(pattern, "/{,**}") for pattern in patterns} - {None}
    paths |= {witness["path"] for witness in files}
    question = ([merged_label, stack_label], sorted(paths), SOCKETS + sockets)
    merged, stack = kernel.python(ASK, question)
    assert merged == stack, profile.name
    assert any(merged.values())
    for witness in files:
        who = "owner" if witness["owner"] else "other"
        assert witness["permission"] not in merged[f"{who} {witness['path']}"], witness
    assert not any(merged[" ".join(pair)] for pair in sockets)
    return len(files) + len(sockets)


def test_a_sample(shared, compare):
    assert all(compare(corpus.base(shared) / name, n) for n, name in enumerate(SAMPLE, 1))


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_every_profile(shared, compare):
    confirmed = [compare(path, n) for n, path in enumerate(corpus.profile_paths(shared), 1)]
    print(f"{sum(confirmed)} witnesses in {len(confirmed)} files")
    assert sum(map(bool, confirmed)) > 30
