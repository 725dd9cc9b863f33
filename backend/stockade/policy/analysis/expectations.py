"""Judging expectations on what the container and its hosts allow together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.comparison import Region, overlaps, passed, refused, touches
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.lowering import lower
from stockade.policy.analysis.results import Expectation
from stockade.policy.analysis.witnesses import witness
from stockade.policy.apparmor.rules import Rule
from stockade.policy.apparmor.source import Source
from stockade.policy.automata.budget import Budget, OverBudget


def _allowing(region: Region, layer: Layer, budget: Budget) -> Iterator[Rule]:
    for other in layer.index.near(region.clause, budget):
        if not other.deny and touches(region, other, budget):
            yield from layer.rules_of(other)


def _breaches(
    asked: Clause, deny: bool, layers: Sequence[Layer], budget: Budget
) -> Iterator[tuple[Region, list[Source]]]:
    impossible = layers[0].impossible.near(asked, budget)
    if deny:
        for region in passed(asked, impossible, layers, budget):
            yield region, [rule.source for rule in _allowing(region, layers[0], budget)]
        return
    for layer in layers:
        for region in refused(asked, impossible, layer, budget):
            rules = layer.rules_of(region.denied_by) if region.denied_by else ()
            yield region, [rule.source for rule in rules]


def judge(expected: Rule, container: Layer, hosts: Sequence[Layer], budget: Budget) -> Expectation:
    """`allow` holds if every access that it names is allowed, and `deny` if none is."""
    answer = Expectation(
        source=expected.source,
        expect="deny" if expected.deny else "allow",
        result="met",
        message="None of this is allowed." if expected.deny else "All of this is allowed.",
    )
    try:
        parts = lower(expected, container.peers)
        if not any(overlaps(asked, asked, budget) for asked in parts):
            message = "This names no access that can occur, so it proves nothing."
            return replace(answer, result="broken", message=message)
        for asked in parts:
            if breaches := list(_breaches(asked, expected.deny, [container, *hosts], budget)):
                example = witness([region for region, _ in breaches], budget)
                verb = "can" if expected.deny else "cannot"
                return replace(
                    answer,
                    result="broken",
                    message=f"The container {verb} {example['text']}.",
                    witness=example,
                    decided_by=tuple(dict.fromkeys(s for _, sources in breaches for s in sources)),
                )
    except OverBudget:
        return replace(answer, result="undecided", message="The analysis ran out of its budget.")
    return answer
