"""Joins a policy's tree of text into files, as the agent does."""

from dataclasses import dataclass

from stockade.policy.artefacts.model import Policy, PolicyProfile

ABI_PATH = "abi/stockade"


@dataclass(frozen=True)
class PolicyFile:
    """One input for apparmor_parser, which must find `Policy.abi` at ABI_PATH."""

    name: str
    namespace: str
    text: str


def render(policy: Policy, container_id: str, shared_pid: bool = False) -> tuple[PolicyFile, ...]:
    def filled(text: str) -> str:
        text = text.replace(policy.id_placeholder, container_id)
        return text.replace(policy.peer_placeholder, container_id if shared_pid else "*")

    return tuple(
        PolicyFile(filled(top.name), filled(top.namespace), filled(file_text(policy, top)))
        for top in policy.profiles
    )


def file_text(policy: Policy, top: PolicyProfile) -> str:
    """One top-level profile, with the placeholders still in it."""
    return f"abi <{ABI_PATH}>,\n{_block(top, policy.host_rules)}"


def _block(profile: PolicyProfile, host_rules: str) -> str:
    children = "".join(_block(child, host_rules) for child in profile.children)
    return f"{profile.header} {{\n{profile.rules}{host_rules}{children}}}\n"
