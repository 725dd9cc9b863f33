"""Joins one connection of the guest to a loopback port of this machine.

QEMU starts it for each connection, with the socket as standard input. The first two bytes name
the port, which must have a file in the folder given as the argument. The guest cannot write there.
"""

import contextlib
import select
import socket
import sys
from pathlib import Path


def main(forwarded: Path) -> None:
    guest = socket.socket(fileno=sys.stdin.fileno())
    port = int.from_bytes(guest.recv(2, socket.MSG_WAITALL))
    if not (forwarded / str(port)).exists():
        return
    server = socket.create_connection(("127.0.0.1", port))
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    targets = {guest: server, server: guest}
    while server in targets:
        for source in select.select(list(targets), [], [])[0]:
            if data := source.recv(65536):
                targets[source].sendall(data)
            else:
                targets.pop(source).shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    # Standard error is the guest's socket too, so a traceback would pass for the server's reply.
    with contextlib.suppress(OSError):
        main(Path(sys.argv[1]))
