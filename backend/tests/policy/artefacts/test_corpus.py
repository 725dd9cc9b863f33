"""Every Debian profile under real hosts, judged by the compiled tables of the real parser."""

import os
import random
import re
from collections import deque
from dataclasses import replace

import pytest

from stockade.policy.artefacts import Unsupported, compile_artefacts
from stockade.policy.artefacts.layers import load_layer
from stockade.policy.artefacts.merged import ROOT
from stockade.policy.artefacts.model import ID_PLACEHOLDER
from stockade.policy.artefacts.names import name_profiles
from tests.policy.artefacts import corpus
from tests.policy.artefacts.support import ID, build, codes, on_disk

pytestmark = pytest.mark.corpus

# Hats, children, imported targets, unconfined programs, change_profile, and plain daemons.
SAMPLE = ("usr.sbin.apache2", "usr.sbin.cupsd", "usr.bin.man", "php-fpm", "usr.sbin.dnsmasq")
SAMPLE += ("usr.sbin.haveged", "sbin.dhclient", "bin.ping", "usr.sbin.smbd", "usr.sbin.sshd")
STACKED = {
    "docker-default": {"usr.bin.man"},
    "lxc-container-default": {"usr.bin.man", "usr.bin.lxc-start", "usr.sbin.libvirtd"},
}


def first_difference(oracle, merged, layers):
    """Walks all the tables at once, over every path and link pair."""
    tables = [profile.files for profile in (merged, *layers)]
    start = ((1,) * len(tables), oracle.ROOT, 0)
    seen, queue = {start}, deque([(start, b"")])

    def visit(node, text):
        if node not in seen and (node[0][0] or all(node[0][1:])):
            seen.add(node)
            queue.append((node, text))

    while queue:
        (states, shape, link_bits), text = queue.popleft()
        if shape in (oracle.SLASH, oracle.NAME):
            words = [table.accept[state] for table, state in zip(tables, states, strict=True)]
            common = -1
            for word in words[1:]:
                common &= word
            if link_bits:
                if (words[0] & link_bits[0] ^ common & link_bits[1]) and shape == oracle.NAME:
                    return text
            elif (words[0] ^ common) & oracle.FILE_MASK & ~oracle.LINK:
                return text
            elif (words[0] | common) & oracle.LINK:
                after = tuple(t.step(s, 0) for t, s in zip(tables, states, strict=True))
                bits = (words[0] & oracle.LINK, common & oracle.LINK)
                visit((after, oracle.ROOT, bits), text + b" -> ")
        rows = zip(*(t.row(s) for t, s in zip(tables, states, strict=True)), strict=True)
        moves = dict(zip(zip(rows, oracle.SHAPE[shape], strict=True), oracle.ALPHABET, strict=True))
        for (following, next_shape), byte in moves.items():
            if next_shape:
                visit((following, next_shape, link_bits), text + bytes([byte]))
    return None


def check(shared, host_name, path):
    oracle, base = corpus.oracle(shared), str(corpus.base(shared))
    host_file, container = corpus.host_path(shared, host_name), corpus.document(shared, path)
    compiled = compile_artefacts([corpus.document(shared, host_file)], container, "enforce")
    expected = path.parent == corpus.base(shared) and path.name in STACKED[host_name]
    assert compiled.stacked == expected, compiled.reason
    loaded = {}
    with on_disk(compiled.variants["parser-3"]) as (folder, files):
        for _, file in files:
            loaded |= oracle.load(str(file), base=str(folder))

    host = oracle.select(oracle.load(str(host_file), base=base))
    written = oracle.load(str(path), base=base)
    root = "app" if compiled.stacked else ROOT
    names = name_profiles(load_layer(container), root, in_namespace=compiled.stacked)
    meanings = {label: [written[name]] for name, label in names.labels.items()}
    if compiled.stacked:
        meanings[f"stockade-host-{ID}"] = [host]
    else:
        meanings = {label: [*own, host] for label, own in meanings.items()}
        if any(name.endswith("//host-only") for name in loaded):
            meanings[names.host_only] = [host]
    meanings = {label.replace(ID_PLACEHOLDER, ID): layers for label, layers in meanings.items()}
    assert loaded.keys() == meanings.keys()

    for name, profile in loaded.items():
        assert_intersection(oracle, profile, meanings[name])


def assert_intersection(oracle, profile, layers):
    assert profile.mode == "enforce"
    assert profile.capabilities == frozenset.intersection(*(p.capabilities for p in layers))
    assert profile.network == frozenset.intersection(*(p.network for p in layers))
    assert first_difference(oracle, profile, layers) is None, profile.name


@pytest.mark.parametrize("name", SAMPLE)
def test_a_sample_equals_host_and_container(shared, name):
    path = next(path for path in corpus.profile_paths(shared) if path.name == name)
    check(shared, "docker-default", path)


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("host", STACKED)
def test_every_profile_equals_host_and_container(shared, host):
    failures = {}
    for path in corpus.profile_paths(shared):
        try:
            check(shared, host, path)
        except AssertionError as error:
            failures[str(path)] = str(error)[:300]
    assert failures == {}


def random_rules(chance):
    def file_rule():
        path = chance.choice(("/a", "/a/*", "/a/**", "/{a,b}/c", "/**", "/b/**.c", "/proc/**"))
        owner = chance.choice(("", "", "owner "))
        if chance.random() < 0.3:
            return f"deny {owner}{path} {chance.choice(('r', 'w', 'a', 'x', 'l', 'mk'))}"
        return f"{owner}{path} {chance.choice(('r', 'rw', 'a', 'rix', 'rwlk', 'm'))}"

    others = (
        *("file", "file", "file", "owner file", "capability", "network", "link /a -> /b/*"),
        *("capability chown kill", "capability kill", "deny capability chown", "network tcp"),
        *("network inet", "network raw", "network unix", "deny network inet6", "network icmp"),
        *("unix", "unix type=stream", "unix (send) peer=(addr=@x)", "audit network dgram"),
    )
    rules = [file_rule() for _ in range(chance.randint(0, 3))] + chance.sample(others, 5)
    return "".join(f"  {rule},\n" for rule in rules)


def with_subset_test(host):
    """The oracle's tables leave out the test that the kernel makes of a link's target."""
    restriction = r"  deny (owner )?((?!/proc)/\S*) (?!l,).*"
    denies = r"\g<0> deny \1link /** -> \2,"
    return re.sub(restriction, denies, host) if "  file," in host else host


def test_random_layers_merge_only_when_that_is_exact(shared, tmp_path):
    oracle, chance, merges = corpus.oracle(shared), random.Random(1), 0
    for _ in range(int(os.environ.get("STOCKADE_RANDOM_LAYERS", "60"))):
        texts = [f"profile p {{\n{random_rules(chance)}}}" for _ in range(chance.randint(2, 3))]
        if chance.random() < 0.4:
            texts[0] = texts[0].replace("{\n", "{\n  /u Ux,\n", 1)
        compiled = build(texts[0], texts[1:])
        assert not isinstance(compiled.variants["parser-3"], Unsupported), compiled.reason
        if compiled.stacked or "implicit-rule" in codes(compiled):
            continue
        merges += 1
        layers = []
        for text in (texts[0], *map(with_subset_test, texts[1:])):
            (tmp_path / "layer").write_text(text)
            layers.append(oracle.load(str(tmp_path / "layer"))["p"])
        with on_disk(compiled.variants["parser-3"]) as (folder, [(file, path)]):
            merged = oracle.load(str(path), base=str(folder))[file.name]
        assert_intersection(oracle, replace(merged, name="\n".join(texts)), layers)
    assert merges > 10


def test_the_comparison_sees_a_missing_host_deny(shared):
    oracle, base = corpus.oracle(shared), str(corpus.base(shared))
    host = oracle.select(oracle.load(str(corpus.host_path(shared, "docker-default")), base=base))
    alone = oracle.select(oracle.load(f"{base}/usr.sbin.haveged", base=base))
    assert first_difference(oracle, alone, [alone, host]).startswith(b"/proc/sys/kernel/random/")
