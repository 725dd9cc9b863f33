"""Lays a plan over the nodes and containers that exist now."""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from stockade.bindings.combinations import Binding, Key, Matcher, decide
from stockade.bindings.models import Mode
from stockade.changes.planning import Plan
from stockade.changes.schemas import RunningContainer
from stockade.core.database import Transaction
from stockade.core.tables import Json
from stockade.core.text import counted
from stockade.nodes import containers, features
from stockade.nodes import service as nodes
from stockade.nodes.models import Node
from stockade.nodes.schemas import NodeRef
from stockade.profiles.models import Layer
from stockade.profiles.results import Level, Note

SAMPLE = 20


@dataclass
class Occupants:
    """The running containers that a combination would confine."""

    count: int = 0
    sample: list[RunningContainer] = field(default_factory=list)
    no_new_privileges: bool = False


class Fleet:
    def __init__(self, tx: Transaction, plan: Plan) -> None:
        self._plan = plan
        self._matcher = Matcher(plan.after.values())
        self._nodes = nodes.active(tx, with_facts=True)
        self.groups: list[Json] = []
        self._group_of: dict[uuid.UUID, int] = {}
        self._nodes_by_labels: dict[frozenset[tuple[str, str]], dict[int, list[Node]]] = {}
        self._group_nodes()
        self.occupants: dict[Key, Occupants] = defaultdict(Occupants)
        self._matched: Counter[uuid.UUID] = Counter()
        self._around_wrapper: Counter[uuid.UUID] = Counter()
        self._contests: Counter[tuple[uuid.UUID, uuid.UUID]] = Counter()
        self._unconfined: dict[int, list[str]] = defaultdict(list)
        self._place_containers(tx)

    def _group_nodes(self) -> None:
        numbers: dict[str, int] = {}
        for node in self._nodes:
            if node.facts is None:
                continue
            facts = {name: node.facts[name] for name in features.DECIDING}
            number = numbers.setdefault(json.dumps(facts, sort_keys=True), len(numbers))
            if number == len(self.groups):
                parser = facts["apparmor_parser_version"] or "absent"
                description = (
                    f"Linux {node.facts['kernel_release']} or alike, AppArmor parser {parser}"
                )
                self.groups.append(facts | {"description": description})
            self._group_of[node.id] = number

    def _place_containers(self, tx: Transaction) -> None:
        before = self._plan.before
        released = Matcher(before[each] for each in self._plan.altered if each in before)
        for container, workload in containers.running(tx):
            matching = self._matcher.matching(workload)
            if not matching:
                # The runtime gives a privileged container no profile of its own.
                if container.privileged and container.binding_ids and released.matching(workload):
                    self._unconfined[self._group_of[container.node_id]].append(container.name)
                continue
            ids = [binding.id for binding in matching]
            self._matched.update(ids)
            self._around_wrapper.update(ids if container.bypasses_wrapper else [])
            rivals = [binding.id for binding in matching if binding.layer == Layer.container]
            self._contests.update((rivals[0], loser) for loser in rivals[1:])
            occupants = self.occupants[decide(matching)]
            occupants.count += 1
            occupants.no_new_privileges |= container.no_new_privileges
            if len(occupants.sample) < SAMPLE:
                occupants.sample.append(RunningContainer.model_validate(container))

    def nodes_by_group(self, key: Key) -> dict[int, list[Node]]:
        """The nodes on which the combination can arise."""
        members = [self._plan.after[each] for each in (*key.hosts, key.container) if each]
        labels = frozenset(pair for each in members for pair in each.reach.node_labels.items())
        if labels not in self._nodes_by_labels:
            grouped = defaultdict(list)
            for node in self._nodes:
                if node.id in self._group_of and labels <= node.labels.items():
                    grouped[self._group_of[node.id]].append(node)
            self._nodes_by_labels[labels] = grouped
        return self._nodes_by_labels[labels]

    def reach(self, keys: Sequence[Key]) -> Json:
        occupied = [self.occupants[key] for key in keys if key in self.occupants]
        groups: dict[int, list[Node]] = {}
        for key in keys:
            for number, members in self.nodes_by_group(key).items():
                earlier = groups.get(number, members)
                groups[number] = members if earlier is members else list({*earlier, *members})
        ids = dict.fromkeys(each for key in keys for each in (key.container, *key.hosts) if each)
        return {
            "bindings": [{"id": str(each), "name": self._plan.after[each].name} for each in ids],
            "container_count": sum(each.count for each in occupied),
            "containers": [one.model_dump(mode="json") for each in occupied for one in each.sample][
                :SAMPLE
            ],
            "no_new_privileges": any(each.no_new_privileges for each in occupied),
            "groups": [
                {
                    "number": number,
                    "node_count": len(members),
                    "nodes": [
                        NodeRef.model_validate(each).model_dump(mode="json") for each in members[:5]
                    ],
                }
                for number, members in sorted(groups.items())
            ],
        }

    def notes(self) -> list[Note]:
        found = [
            _note(
                "note",
                "not-bound",
                f"no binding carries `{each.profile.name}`, so its revision reaches no node",
                "add a binding to this change",
            )
            for each in self._plan.unbound
        ]
        for binding_id, new in self._plan.altered.items():
            old = self._plan.before.get(binding_id)
            if new and self._plan.is_authored(binding_id):
                found += [
                    *self._about_selector(new),
                    *self._about_rivals(new),
                    *_about_restarts(old, new),
                ]
            elif old and not new:
                message = f"without `{old.name}`, its containers lose that {old.layer} layer"
                advice = (
                    "running ones keep a host layer; new ones that no binding matches start as"
                    " they would without Stockade"
                )
                found.append(_note("warning", "binding-removed", message, advice))
        return [*found, *self._about_unconfined()]

    def _about_unconfined(self) -> Iterator[Note]:
        for number, names in self._unconfined.items():
            message = (
                f"{counted(len(names), 'privileged container')}, such as `{names[0]}`, would have"
                " no profile at all after a restart"
            )
            yield _note("warning", "unconfined", message, "keep a host binding that matches them")
            yield from features.when_unconfined(self.groups[number])

    def _about_selector(self, binding: Binding) -> Iterator[Note]:
        if not any(binding.reach.matches_node(node.labels) for node in self._nodes):
            advice = "it applies to matching nodes as they enrol"
            yield _note(
                "warning", "matches-no-node", f"`{binding.name}` selects no enrolled node", advice
            )
        elif not self._matched[binding.id]:
            advice = "check the selector; it applies to matching containers as they start"
            yield _note(
                "warning",
                "matches-nothing",
                f"`{binding.name}` selects no running container",
                advice,
            )
        if count := self._around_wrapper[binding.id]:
            selected = counted(count, "running container")
            message = f"`{binding.name}` selects {selected} created without the wrapper"
            yield _note(
                "warning", "recreate-needed", message, "only a re-created container can be confined"
            )

    def _about_rivals(self, binding: Binding) -> Iterator[Note]:
        for other in self._matcher.near(binding):
            if other.id == binding.id or Layer.host in (other.layer, binding.layer):
                continue
            winner, loser = sorted((binding, other), key=lambda each: each.precedence)
            count = self._contests[winner.id, loser.id]
            if not (count or winner.reach.covers(loser.reach) or loser.reach.covers(winner.reach)):
                continue
            first, second = (
                f"`{each.name}`" if each.team_id == binding.team_id else "a binding of another team"
                for each in (winner, loser)
            )
            shared = counted(count, "running container") if count else "the same containers"
            if winner.priority == loser.priority:
                message = f"{first} and {second} tie at priority {winner.priority} for {shared}"
                yield _note(
                    "warning", "tie", message, f"{first} would win; give them different priorities"
                )
            else:
                level: Level = (
                    "warning" if loser is binding or other.team_id != binding.team_id else "note"
                )
                yield _note(level, "outranked", f"{first} outranks {second} for {shared}", None)


def _about_restarts(old: Binding | None, new: Binding) -> Iterator[Note]:
    if old and (Mode.audit in (old.mode, new.mode) or old.own_namespace or new.own_namespace):
        message = f"running containers of `{new.name}` take this change only when they restart"
        advice = (
            "audit mode and policy namespaces use a stacked label, which the kernel does not update"
        )
        yield _note("note", "restart-needed", message, advice)


def _note(severity: Level, code: str, message: str, advice: str | None) -> Note:
    return Note(severity=severity, code=code, message=message, help=advice)
