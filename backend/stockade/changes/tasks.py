"""The jobs that make a report: one plans it, and many analyse its parts side by side."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import select, update

from stockade.bindings import artefacts
from stockade.bindings import service as bindings
from stockade.bindings.combinations import Key
from stockade.bindings.models import Recipe
from stockade.changes import planning, service, work
from stockade.changes.fleet import Fleet
from stockade.changes.models import UNDER_REVIEW, Change, CombinationPart, Report, RevisionPart
from stockade.changes.planning import Plan
from stockade.changes.schemas import BindingChange
from stockade.core import jobs
from stockade.core.context import Context
from stockade.core.database import Transaction
from stockade.core.errors import StockadeError, Undecided
from stockade.core.tables import Json
from stockade.nodes import features
from stockade.policy.artefacts import NodeFacts
from stockade.profiles import service as profiles
from stockade.profiles.models import Layer

COMPARE = "report.compare"
ANALYSE = "report.analyse"
PARTS_PER_JOB = 100
SECONDS = 120
Part = RevisionPart | CombinationPart


def plan_report(context: Context, payload: Json) -> None:
    report_id = uuid.UUID(payload["report"])
    with context.database.read() as tx:
        change = _waiting_change(tx, report_id)
        if change is None:
            return
        parts: list[Part] = []
        try:
            plan = planning.make(tx, change.team_id, service.proposal_of(change))
        except StockadeError as error:
            columns: Json = {"failure": error.message}
        else:
            fleet = Fleet(tx, plan)
            columns = _summary(tx, plan, fleet)
            parts = [*_revision_parts(plan), *_combination_parts(tx, plan, fleet)]
    with context.database.write() as tx:
        unplanned = update(Report).filter_by(id=report_id, planned=False).returning(Report.id)
        if tx.scalar(unplanned.values(planned=True, **columns)) is None:
            return
        for position, part in enumerate(parts):
            part.report_id, part.position = report_id, position
        tx.add_all(parts)
        for kind, table in ((COMPARE, RevisionPart), (ANALYSE, CombinationPart)):
            positions = [part.position for part in parts if isinstance(part, table)]
            for first in positions[::PARTS_PER_JOB]:
                jobs.enqueue(tx, kind, payload | {"first": first})


def _waiting_change(tx: Transaction, report_id: uuid.UUID) -> Change | None:
    """None once nobody needs this report any more."""
    query = select(Change).where(Change.state.in_(UNDER_REVIEW))
    return tx.scalar(query.filter_by(report_id=report_id))


def _summary(tx: Transaction, plan: Plan, fleet: Fleet) -> Json:
    authored = [each for each in plan.altered if plan.is_authored(each)]
    old, new = (
        {
            one.id: one
            for one in bindings.describe(tx, [side[each] for each in authored if each in side])
        }
        for side in (plan.before, plan.after)
    )
    in_force = {binding.revision_id for binding in plan.before.values()}
    written = profiles.revisions(tx, {each for _, each in plan.replacements} - in_force).values()
    return {
        "plan_digest": plan.digest,
        "alters_nodes": plan.alters_nodes,
        "writer_ids": sorted(
            {str(each.author_id) for each in written if each.author_id and not each.repins_id}
        ),
        "bindings": [
            BindingChange(old=old.get(each), new=new.get(each)).model_dump(mode="json")
            for each in authored
        ],
        "notes": [note.model_dump() for note in fleet.notes()],
        "node_groups": fleet.groups,
    }


def _revision_parts(plan: Plan) -> list[RevisionPart]:
    return [
        RevisionPart(old_revision_id=old, new_revision_id=new) for old, new in plan.replacements
    ]


def _combination_parts(tx: Transaction, plan: Plan, fleet: Fleet) -> list[CombinationPart]:
    keys_by_recipe: dict[Recipe, list[Key]] = defaultdict(
        list, {each: [] for each in plan.previews}
    )
    for key, recipe in plan.affected.items():
        keys_by_recipe[recipe].append(key)
    revisions = profiles.revisions(tx, [recipe.container_revision_id for recipe in keys_by_recipe])
    parts = []
    for recipe, keys in keys_by_recipe.items():
        only_new = recipe not in plan.previews and not any(
            plan.is_authored(key.container) for key in keys
        )
        known = set.intersection(*map(plan.known_fingerprints, keys)) if only_new else set()
        container = (
            revisions[recipe.container_revision_id] if recipe.container_revision_id else None
        )
        parts.append(
            CombinationPart(
                **recipe.columns(),
                container_profile_id=container.profile_id if container else None,
                only_new=only_new,
                notable=not only_new,
                known_fingerprints=sorted(known),
                reach=fleet.reach(keys),
            )
        )
    return parts


def _undone(table: type[Part], payload: Json) -> list[Any]:
    first = payload["first"]
    return [
        table.report_id == uuid.UUID(payload["report"]),
        table.position.between(first, first + PARTS_PER_JOB - 1),
        ~table.done,
    ]


def compare_revisions(context: Context, payload: Json) -> None:
    with context.database.read() as tx:
        if _waiting_change(tx, uuid.UUID(payload["report"])) is None:
            return
        parts = tx.scalars(select(RevisionPart).where(*_undone(RevisionPart, payload))).all()
        ids = [each for part in parts for each in (part.old_revision_id, part.new_revision_id)]
        revisions = profiles.revisions(tx, ids, with_text=True)
        documents = {key: profiles.document(tx, each) for key, each in revisions.items()}
    tasks = [
        work.RevisionTask(
            old=documents[part.old_revision_id] if part.old_revision_id else None,
            new=documents[part.new_revision_id],
            is_host=revisions[part.new_revision_id].profile.layer == Layer.host,
        )
        for part in parts
    ]
    _store(
        context, RevisionPart, parts, _run(context, work.compare, tasks, lambda task: task.new.name)
    )


def analyse_combinations(context: Context, payload: Json) -> None:
    report_id = uuid.UUID(payload["report"])
    with context.database.read() as tx:
        if _waiting_change(tx, report_id) is None:
            return
        parts = tx.scalars(select(CombinationPart).where(*_undone(CombinationPart, payload))).all()
        recipes = [part.recipe for part in parts]
        ids = [
            each for one in recipes for each in (*one.host_revision_ids, one.container_revision_id)
        ]
        revisions = profiles.revisions(tx, ids, with_text=True)
        documents = {key: profiles.document(tx, each) for key, each in revisions.items()}
        groups = tx.get_one(Report, report_id).node_groups
    tasks = [
        work.CombinationTask(
            # By name, so that the same layers always give the same artefact.
            hosts=sorted(
                (documents[each] for each in recipe.host_revision_ids),
                key=lambda host: (host.name, host.text),
            ),
            container=documents[recipe.container_revision_id]
            if recipe.container_revision_id
            else None,
            mode=recipe.mode.value,
            own_namespace=recipe.own_namespace,
            known_fingerprints=frozenset(part.known_fingerprints),
            groups=[
                _group(reached, groups[reached["number"]], part.reach)
                for reached in part.reach["groups"]
            ],
        )
        for part, recipe in zip(parts, recipes, strict=True)
    ]
    outcomes = _run(
        context, work.analyse, tasks, lambda task: (task.container or task.hosts[0]).name
    )
    _store(context, CombinationPart, parts, outcomes)


def _group(reached: Json, group: Json, reach: Json) -> tuple[Json, NodeFacts]:
    facts = features.for_engine(group, no_new_privileges=reach["no_new_privileges"])
    return reached | {"description": group["description"]}, facts


def _run(
    context: Context,
    function: Callable[[work.Task], work.Outcome],
    tasks: Sequence[work.Task],
    name: Callable[[work.Task], str],
) -> list[work.Outcome]:
    try:
        return context.job_compute.run(work.each, function, tasks, seconds=SECONDS)
    except Undecided as error:
        if len(tasks) == 1:
            return [work.undecided(name(tasks[0]), error.message)]
    # One of them is to blame, and the others still deserve an answer.
    return [outcome for task in tasks for outcome in _run(context, function, [task], name)]


def _store(
    context: Context, table: type[Part], parts: Sequence[Part], outcomes: Sequence[work.Outcome]
) -> None:
    with context.database.write() as tx:
        artefacts.store(tx, {key: each for one in outcomes for key, each in one.artefacts.items()})
        # A part that another run of this job has finished may have been read and approved.
        query = select(table.id).where(table.id.in_([part.id for part in parts]), ~table.done)
        undone = set(tx.scalars(query.with_for_update()))
        rows = [
            outcome.columns
            | {
                "id": part.id,
                "done": True,
                "faulty": bool(outcome.columns["faults"]),
                "notable": outcome.columns["notable"]
                or (isinstance(part, CombinationPart) and part.notable),
            }
            for part, outcome in zip(parts, outcomes, strict=True)
            if part.id in undone
        ]
        if rows:
            tx.execute(update(table), rows)


def refresh_reports(context: Context, _: Json) -> None:
    """After a rollout: every change under review whose base it moved is analysed again."""
    with context.database.read() as tx:
        change_ids = tx.scalars(select(Change.id).where(Change.state.in_(UNDER_REVIEW))).all()
    for change_id in change_ids:
        service.refresh_if_moved(context.database, change_id)


def _fail_report(tx: Transaction, payload: Json) -> None:
    failure = "the analysis failed three times; the server's log has the cause"
    tx.execute(update(Report).filter_by(id=uuid.UUID(payload["report"])).values(failure=failure))


def _leave_to_review(tx: Transaction, payload: Json) -> None:
    """Approval and rollout check the base themselves, so nothing is lost."""


KINDS = {
    service.PLAN: jobs.JobKind(plan_report, _fail_report),
    COMPARE: jobs.JobKind(compare_revisions, _fail_report),
    ANALYSE: jobs.JobKind(analyse_combinations, _fail_report),
    service.REFRESH: jobs.JobKind(refresh_reports, _leave_to_review),
}
