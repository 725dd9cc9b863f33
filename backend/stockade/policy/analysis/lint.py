"""Warnings and notes about a policy that compiles."""

from stockade.policy.analysis.dangers import dangerous_grants
from stockade.policy.analysis.hygiene import useless_rules
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.surprises import surprises
from stockade.policy.apparmor.policy import Policy
from stockade.policy.apparmor.source import Diagnostic, diagnose
from stockade.policy.automata.budget import Budget, OverBudget

LINT_STEPS = 5_000_000


def _position(found: Diagnostic) -> tuple[int, int]:
    place = found.via or found
    return place.line, place.column


def remarks(policy: Policy) -> list[Diagnostic]:
    budget = Budget(LINT_STEPS)
    found: list[Diagnostic] = []
    for profile in policy.profiles:
        try:
            layer = Layer(profile)
            found.extend(surprises(profile, budget))
            found.extend(dangerous_grants(layer, budget))
            found.extend(useless_rules(layer, budget))
        except OverBudget:
            message = "this profile is too complex to look through; there may be more to say"
            found.append(
                diagnose(profile.source, "undecided", message, severity="warning", via=profile.via)
            )
            if budget.left < 0:
                break
    return sorted(dict.fromkeys(found), key=_position)
