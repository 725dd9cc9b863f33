"""Runs in the guest and answers the requests that arrive on its control port, a JSON line each."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

HOST_ADDRESS = "10.0.2.100"
RELAY = ("10.0.2.101", 1)

Message = dict[str, Any]


def run(command: str, stdin: str, timeout: float) -> Message:
    # Pipes rather than files: AppArmor would take an inherited file away from a confined command.
    process = subprocess.Popen(
        ["bash", "-c", command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    status: int | None = None
    try:
        stdout, stderr = process.communicate(stdin.encode(), timeout)
        status = process.returncode
    except subprocess.TimeoutExpired as expired:
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return {
        "status": status,
        "stdout": stdout.decode(errors="replace"),
        "stderr": stderr.decode(errors="replace"),
    }


def start(command: str, log: str) -> Message:
    with Path(log).open("wb") as output:
        process = subprocess.Popen(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    in_background(process.wait)
    return {"pid": process.pid}


def listen(port: int) -> Message:
    in_background(accept, socket.create_server((HOST_ADDRESS, port)), port)
    return {}


def accept(listener: socket.socket, port: int) -> None:
    while True:
        in_background(carry, listener.accept()[0], port)


def carry(client: socket.socket, port: int) -> None:
    """Join a client to the relay outside, which reads the wanted port from the first two bytes."""
    with client, socket.create_connection(RELAY) as relay:
        relay.sendall(port.to_bytes(2))
        replies = in_background(copy, relay, client)
        copy(client, relay)
        replies.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


ACTIONS: dict[str, Callable[..., Message]] = {"run": run, "start": start, "listen": listen}


def main() -> None:
    ports = Path("/sys/class/virtio-ports").iterdir()
    control = next(port.name for port in ports if (port / "name").read_text() == "control\n")
    descriptor = os.open(f"/dev/{control}", os.O_RDWR)
    requests, replies = os.fdopen(descriptor, "rb"), os.fdopen(descriptor, "wb", closefd=False)
    writing = threading.Lock()

    def send(reply: Message) -> None:
        with writing:
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()

    def answer(request: Message) -> None:
        try:
            reply = ACTIONS[request["action"]](**request["arguments"])
        except (OSError, ValueError) as error:
            reply = {"error": str(error)}
        send({"id": request["id"], **reply})

    send({"id": 0})
    for line in requests:
        in_background(answer, json.loads(line))


if __name__ == "__main__":
    main()
