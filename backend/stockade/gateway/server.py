"""Two TLS ports: enrolment without a client certificate, and everything else with one."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc
import structlog
from cryptography import x509
from sqlalchemy.exc import DBAPIError

from stockade.core.context import Context
from stockade.core.errors import CannotStart, NotFound, StockadeError, Unauthenticated
from stockade.core.settings import address
from stockade.gateway.store import Store
from stockade.gateway.streams import Stream, Streams
from stockade.nodes import authority
from stockade.nodes import service as nodes
from stockade.wire.v1 import service_pb2 as wire
from stockade.wire.v1 import service_pb2_grpc as stubs

Call = grpc.aio.ServicerContext[Any, Any]
log = structlog.get_logger()

_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.ABORTED,
}
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second gateway would take half the connections, silently
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]


@contextlib.asynccontextmanager
async def _as_status(call: Call) -> AsyncIterator[None]:
    try:
        yield
    except StockadeError as error:
        message = (
            "the node's state has no such artefact"
            if isinstance(error, NotFound)
            else error.message
        )
        await call.abort(_CODES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT), message)
    except DBAPIError as error:
        log.warning("database error", error=str(error.orig))
        await call.abort(grpc.StatusCode.UNAVAILABLE, "the console cannot reach its database")


def _certificate_sha256(call: Call) -> str:
    for pem in call.auth_context().get("x509_pem_cert", ()):
        return authority.fingerprint(x509.load_pem_x509_certificate(pem))
    raise Unauthenticated("this port needs a node's certificate")


class Enrolment(stubs.EnrolmentServiceServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def Enrol(self, request: wire.EnrolRequest, context: Call) -> wire.EnrolResponse:
        async with _as_status(context):
            return await asyncio.to_thread(self._store.enrol, request)


class Nodes(stubs.NodeServiceServicer):
    def __init__(self, store: Store, streams: Streams) -> None:
        self._store = store
        self._streams = streams

    async def GetArtefact(
        self, request: wire.GetArtefactRequest, context: Call
    ) -> wire.GetArtefactResponse:
        async with _as_status(context):
            return await asyncio.to_thread(
                self._store.artefact, _certificate_sha256(context), request.sha256
            )

    async def Connect(  # type: ignore[override]  # the stubs do not know the form that writes
        self, request_iterator: AsyncIterator[wire.ConnectRequest], context: Call
    ) -> None:
        async with _as_status(context):
            certificate = _certificate_sha256(context)
            first = await anext(aiter(request_iterator), wire.ConnectRequest())
            seat = await asyncio.to_thread(self._store.open, certificate, first)
            async with self._streams.opened(seat) as stream:
                steps = (stream.receive(request_iterator), stream.push(), _send(stream, context))
                tasks = [asyncio.create_task(step) for step in steps]
                try:
                    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in tasks:
                        task.cancel()
                ended.pop().result()


async def _send(stream: Stream, call: Call) -> None:
    with contextlib.suppress(
        asyncio.InvalidStateError, grpc.aio.InternalError
    ):  # the node has gone
        while True:
            await call.write(await stream.next_message())


async def serve(context: Context, stop: threading.Event, started: Callable[[], None]) -> None:
    settings = context.settings
    store = Store(context.database, settings.grpc_port)
    streams = Streams(store)
    loop = asyncio.get_running_loop()

    def wake(node_id: str) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(streams.wake, node_id)

    context.wakeups.subscribe(nodes.TOPIC, wake)
    with context.database.read() as tx:
        identity = [authority.issue_for_gateway(tx)]
        roots = authority.pem(authority.certificate(tx)).encode()
    # Separate servers, so that neither port answers the other's methods.
    enrolment = _server(
        context, settings.enrol_port, grpc.ssl_server_credentials(identity), 64 * 2**10
    )
    gateway = _server(
        context, settings.grpc_port, grpc.ssl_server_credentials(identity, roots, True), 16 * 2**20
    )
    stubs.add_EnrolmentServiceServicer_to_server(Enrolment(store), enrolment)
    stubs.add_NodeServiceServicer_to_server(Nodes(store, streams), gateway)
    await asyncio.gather(enrolment.start(), gateway.start())
    following = asyncio.create_task(streams.follow_database())
    following.add_done_callback(lambda _: stop.set())  # without it no node would hear of a rollout
    started()
    await asyncio.to_thread(stop.wait)
    await asyncio.gather(enrolment.stop(1), gateway.stop(0))
    if following.done():
        following.result()
    following.cancel()


def _server(
    context: Context, port: int, credentials: grpc.ServerCredentials, max_bytes: int
) -> grpc.aio.Server:
    server = grpc.aio.server(options=[*_OPTIONS, ("grpc.max_receive_message_length", max_bytes)])
    where = address(context.settings.grpc_host or context.settings.host, port)
    try:
        server.add_secure_port(where, credentials)
    except RuntimeError:
        raise CannotStart(
            f"cannot listen on {where}; choose other ports with --grpc-port and --enrol-port"
        ) from None
    return server
