"""A node's reported facts, as the engine takes them."""

from stockade.core.tables import Json
from stockade.policy.artefacts import NodeFacts, limits
from stockade.profiles.results import Note

DECIDING = ("apparmor_parser_version", "apparmor_features", "attaching_profiles")
"""Nodes that agree in these enforce any policy alike."""


def for_engine(facts: Json, *, no_new_privileges: bool = False) -> NodeFacts:
    return NodeFacts(
        parser_version=facts["apparmor_parser_version"],
        features=facts["apparmor_features"],
        attaching_profiles=facts["attaching_profiles"],
        no_new_privileges=no_new_privileges,
    )


def when_unconfined(facts: Json) -> list[Note]:
    """The node's own profiles that would attach by path inside a container with no profile."""
    found = limits([], None, "enforce", False, for_engine(facts))
    return [Note.model_validate(each.to_json()) for each in found]
