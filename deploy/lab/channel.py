"""This machine's end of the control port that `inside/serve.py` answers."""

import contextlib
import itertools
import json
import socket
import threading
from typing import Any

Message = dict[str, Any]
_READY = 0


class ChannelError(Exception):
    """The guest did not answer."""


class Channel:
    """Matches replies to requests, so that several threads can use one guest."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._identifiers = itertools.count(_READY + 1)
        self._replies: dict[int, Message] = {}
        self._closed = False
        self._arrival = threading.Condition()
        self._sending = threading.Lock()
        threading.Thread(target=self._receive, daemon=True).start()

    def wait_until_ready(self, patience: float) -> None:
        self._reply_to(_READY, patience)

    def request(self, action: str, arguments: Message, patience: float) -> Message:
        # A failed send means that QEMU has gone, which the wait below reports.
        with self._sending, contextlib.suppress(OSError):
            identifier = next(self._identifiers)
            line = json.dumps({"id": identifier, "action": action, "arguments": arguments})
            self._connection.sendall(line.encode() + b"\n")
        return self._reply_to(identifier, patience)

    def _reply_to(self, identifier: int, patience: float) -> Message:
        with self._arrival:
            self._arrival.wait_for(lambda: identifier in self._replies or self._closed, patience)
            if identifier in self._replies:
                return self._replies.pop(identifier)
            if self._closed:
                raise ChannelError("the guest stopped")
            raise ChannelError(f"the guest did not answer within {patience:.0f} s")

    def _receive(self) -> None:
        with contextlib.suppress(OSError), self._connection.makefile("rb") as lines:
            for line in lines:
                reply = json.loads(line)
                with self._arrival:
                    self._replies[reply["id"]] = reply
                    self._arrival.notify_all()
        with self._arrival:
            self._closed = True
            self._arrival.notify_all()
