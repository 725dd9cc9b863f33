"""`make lab`: a guest that is a real node of the running console, with a shell for the user."""

import os
import select
import shlex
import shutil
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

from lab.errors import LabError
from lab.guest import IMAGE, Background, Guest

SAMPLE_CONTAINER = "sample"


def become_node(guest: Guest, server_port: int, gateway_port: int, token: str) -> Background:
    """Enrol the guest, and leave the agent and one container running."""
    server = guest.forward(server_port)
    guest.forward(gateway_port)
    guest.install_agent()
    # The token goes by standard input, so that an error message does not repeat it.
    guest.run(f'stockade-agent enrol --server {server} --token "$(cat)"', stdin=token)
    guest.start_docker()
    guest.run("stockade-agent install")
    agent = guest.start("exec stockade-agent run")
    guest.run(f"docker run -d --name {SAMPLE_CONTAINER} --label app=sample {IMAGE} sleep infinity")
    if not agent.running():
        raise LabError(f"the agent stopped:\n{agent.output()}")
    return agent


def attach_shell(guest: Guest) -> None:
    """Join this terminal to a root shell in the guest, until the shell or the input ends."""
    columns, rows = shutil.get_terminal_size()
    terminal_type = shlex.quote(os.environ.get("TERM", "dumb"))
    shell = guest.start(
        f"exec <>/dev/hvc0 >&0 2>&0; stty sane rows {rows} cols {columns}; cd; "
        f"TERM={terminal_type} exec bash --login"
    )
    keyboard = sys.stdin.fileno()
    sources: list[int | socket.socket] = [keyboard, guest.terminal]
    with _raw(keyboard):
        while (ready := select.select(sources, [], [], 1)[0]) or shell.running():
            if guest.terminal in ready:
                if not (shown := guest.terminal.recv(65536)):
                    raise LabError("the guest stopped")
                sys.stdout.buffer.write(shown)
                sys.stdout.buffer.flush()
            if keyboard in ready:
                if not (typed := os.read(keyboard, 4096)):
                    sources.remove(keyboard)
                guest.terminal.sendall(typed or b"\nexit\n")


@contextmanager
def _raw(descriptor: int) -> Iterator[None]:
    """Pass every key on, Ctrl-C included."""
    if not os.isatty(descriptor):
        yield
        return
    before = termios.tcgetattr(descriptor)
    tty.setraw(descriptor)
    try:
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, before)
