"""Real profiles against each other, as host and container and as old and new.

Each question is asked in a new process with empty caches, and its answer is compared with the
oracle's. A file is checked whole; its largest profile stands for it as a host and in a diff.
"""

import multiprocessing
import random
import resource
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

from bench.figures import Figure
from stockade.policy import engine
from stockade.policy.analysis.diff import diff_policies
from stockade.policy.analysis.results import AccessChange, Finding
from stockade.policy.apparmor.policy import Policy
from stockade.policy.apparmor.resolver import resolve
from tests.policy import corpus

SECONDS, MEGABYTES = 5.0, 500
Subject = tuple[Path, str]  # a file and its largest profile
Pair = tuple[Subject, Subject]
Claim = tuple[Subject, Subject, Sequence[Finding | AccessChange]]  # what only the first allows


@dataclass(frozen=True)
class Answer:
    complete: bool
    claims: list[Claim]
    seconds: float
    megabytes: int


def _largest_first() -> list[Subject]:
    sized = []
    for path in corpus.debian_files():
        if profiles := resolve(corpus.document(path)).profiles:
            largest = max(profiles, key=lambda profile: len(profile.rules))
            sized.append((len(largest.rules), path, largest.name))
    return [(path, name) for _, path, name in sorted(sized, reverse=True)]


def _answer(start: float, complete: bool, claims: list[Claim]) -> Answer:
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return Answer(complete, claims, time.process_time() - start, megabytes)


def _check(pair: Pair) -> Answer:
    app, host = pair
    start = time.process_time()
    result = engine.check(corpus.document(app[0]), [corpus.document(host[0])], host[1])
    findings = next(profile.findings for profile in result.profiles if profile.name == app[1])
    return _answer(start, result.complete, [(app, host, findings)])


def _alone(subject: Subject) -> Policy:
    profile = resolve(corpus.document(subject[0])).named(subject[1])
    assert profile
    return Policy(profiles=(replace(profile, name="subject", parent=None),))


def _diff(pair: Pair) -> Answer:
    new, old = pair
    start = time.process_time()
    (result,) = diff_policies(_alone(old), _alone(new))
    return _answer(start, result.complete, [(new, old, result.granted), (old, new, result.revoked)])


@cache
def _compiled(subject: Subject) -> Any:
    return corpus.compiled(subject[0])[subject[1]]


@cache
def _expected(first: Subject, second: Subject) -> Any:
    return corpus.oracle_conflicts(_compiled(second), _compiled(first))


def _agrees(claim: Claim) -> bool:
    first, second, found = claim
    known = corpus.known_to_oracle(found)
    witnesses = [witness for item in known for witness in item.witnesses if "subset" not in witness]
    return corpus.named_by(witnesses) == _expected(first, second) and all(
        corpus.allows(_compiled(first), witness) and not corpus.allows(_compiled(second), witness)
        for witness in witnesses
    )


def figures() -> Iterator[Figure]:
    corpus.library(corpus.BASE)  # read once, before the processes are forked
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as fresh:
        subjects = fresh.apply(_largest_first)
        largest = list(permutations(subjects[:10], 2))
        others = sorted(set(permutations(subjects, 2)) - set(largest))
        pairs = largest + random.Random(3).sample(others, 300)
        answers = {
            name: fresh.map(ask, pairs, chunksize=1)
            for name, ask in (("check", _check), ("diff", _diff))
        }
    for name, found in answers.items():
        seconds = sorted(answer.seconds for answer in found)
        megabytes = max(answer.megabytes for answer in found)
        decided = sum(answer.complete for answer in found)
        yield Figure(
            f"{name} of {len(pairs)} pairs",
            f"{decided} decided; CPU median {seconds[len(seconds) // 2]:.2f} s, "
            f"worst {seconds[-1]:.2f} s; peak {megabytes} MB",
            f"each decided within {SECONDS:g} s and {MEGABYTES} MB",
            decided == len(pairs) and seconds[-1] <= SECONDS and megabytes <= MEGABYTES,
        )
    start = time.process_time()
    claims = [claim for found in answers.values() for answer in found for claim in answer.claims]
    wrong = [f"{claim[0][1]} against {claim[1][1]}" for claim in claims if not _agrees(claim)]
    yield Figure(
        "the oracle on those pairs",
        f"agrees with {len(claims) - len(wrong)} of {len(claims)} answers, "
        f"in {time.process_time() - start:.0f} s of CPU {'; '.join(wrong[:10])}",
        "all agree",
        not wrong,
    )
