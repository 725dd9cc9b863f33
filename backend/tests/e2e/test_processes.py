import socket
import subprocess

import pytest

from tests.support.api import Api, binding
from tests.support.console import STOCKADE, console_processes, environment, new_settings
from tests.support.node import FakeNode
from tests.support.policy import CLEAN

pytestmark = pytest.mark.slow


def stockade(settings, *arguments):
    return subprocess.run(
        [STOCKADE, *arguments],
        env=environment(settings),
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_a_restart_keeps_everything_and_the_command_line_can_let_an_admin_back_in(tmp_path):
    settings = new_settings(tmp_path)
    with console_processes(settings) as console:
        console.ship(
            bindings=[
                binding(console.author.create_profile("web", CLEAN), node_labels={"lab": "true"})
            ]
        )
        token = stockade(settings, "admin", "enrolment-token", "--label", "lab=true").stdout.strip()
        node = FakeNode(console, token=token)
    assert settings.data.stat().st_mode & 0o077 == 0
    password = stockade(settings, "admin", "reset-password", "admin").stdout.strip()

    with console_processes(settings) as console, node:
        assert console.setup_token is None
        assert [each.name for each in node.desired.bindings] == ["web"]
        assert Api(console.url).sign_in("admin", password).get("/trail/verification")["intact"]


def test_serve_runs_the_roles_as_processes_on_postgresql_and_redis(production_settings):
    with console_processes(production_settings) as console, FakeNode(console) as node:
        console.ship(bindings=[binding(console.author.create_profile("web", CLEAN))])
        assert [each.name for each in node.next_desired().bindings] == ["web"]
    assert not production_settings.sqlite_file.exists()
    for port in (console.settings.port, console.grpc_port):
        socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize("port", ["port", "grpc_port"])
def test_a_port_in_use_is_named(tmp_path, port):
    settings = new_settings(tmp_path)
    with socket.create_server(("127.0.0.1", getattr(settings, port))):
        ended = stockade(settings, "serve")
    assert ended.returncode == 2
    assert f"cannot listen on 127.0.0.1:{getattr(settings, port)}" in ended.stderr
    assert "#token" not in ended.stdout


def test_a_separate_role_needs_postgresql_and_redis(tmp_path):
    ended = stockade(new_settings(tmp_path), "worker")
    assert (ended.returncode, "STOCKADE_REDIS_URL" in ended.stderr) == (2, True)
