"""Imports a library from a node, and only when an admin has asked for it."""

import uuid
from datetime import timedelta

from sqlalchemy import Select, select

from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.core.errors import Conflict, NotFound, StockadeError
from stockade.core.text import printable
from stockade.libraries import service as libraries
from stockade.libraries.bundle import Bundle
from stockade.libraries.models import Origin
from stockade.nodes import service as nodes
from stockade.nodes.models import LibraryRequest, Node
from stockade.nodes.schemas import Connection, LibraryRequestOut
from stockade.wire.v1.service_pb2 import LibraryOffer

PATIENCE = timedelta(minutes=2)


def ask(tx: Transaction, actor: str, node: Node, name: str) -> LibraryRequest:
    libraries.require_own_name(name)
    if nodes.connection_of(node) != Connection.connected:
        raise Conflict(f"`{node.hostname}` is not connected", code="node_offline")
    request = LibraryRequest(node_id=node.id, name=name, actor=actor, expires_at=now() + PATIENCE)
    tx.add(request)
    tx.flush()
    tx.wake(nodes.TOPIC, str(node.id))
    return request


def waiting() -> Select[LibraryRequest]:
    return select(LibraryRequest).filter_by(answered=False).where(LibraryRequest.expires_at > now())


def accept(tx: Transaction, node: Node, offer: LibraryOffer) -> None:
    asked = {str(each.id): each for each in tx.scalars(waiting().filter_by(node_id=node.id))}
    request = asked.get(offer.request_id)
    if request is None:
        return
    request.answered, request.error = True, printable(offer.error)
    if request.error:
        return
    try:
        bundle = Bundle()
        for path in sorted(offer.files):
            bundle.add(path, offer.files[path])
        bundle.with_empty_folders()
        result = libraries.import_bundle(
            tx, request.actor, request.name, bundle, Origin.node, node.hostname
        )
        request.result = result.model_dump(mode="json")
    except StockadeError as error:
        request.error = error.message


def describe(tx: Transaction, request_id: uuid.UUID) -> LibraryRequestOut:
    request = tx.get(LibraryRequest, request_id)
    if request is None:
        raise NotFound("library request")
    late = not request.answered and request.expires_at <= now()
    error = "the node did not answer in time" if late else request.error
    state = "failed" if error else "done" if request.answered else "waiting"
    return LibraryRequestOut.model_validate(
        {"id": request.id, "state": state, "error": error, "result": request.result}
    )
