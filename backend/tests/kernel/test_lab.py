import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.errors import CommandFailed, LabError
from lab.guest import HOST_ADDRESS, IMAGE

pytestmark = pytest.mark.slow


class Shouter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.readline().upper())


@pytest.fixture
def port():
    with socketserver.TCPServer(("127.0.0.1", 0), Shouter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_runs_the_chosen_kernel_with_apparmor(guest):
    assert guest.run("uname -r").stdout.startswith(f"{guest.kernel}.")
    assert guest.run("aa-enabled").stdout == "Yes\n"


def test_gives_status_and_both_outputs(guest):
    result = guest.run("cat; echo problem >&2; exit 3", check=False, stdin="é\n")
    assert (result.status, result.stdout, result.stderr) == (3, "é\n", "problem\n")
    with pytest.raises(CommandFailed, match="status 3\nproblem"):
        guest.run("echo problem >&2; exit 3")


def test_a_slow_command_is_ended_and_the_guest_goes_on(guest):
    with pytest.raises(LabError, match="did not end within 1 s"):
        guest.run("sleep 654", timeout=1)
    guest.wait_for("! pgrep -fx 'sleep 654'", timeout=10)


def test_threads_get_their_own_answers(guest):
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda n: guest.run(f"sleep 0.{9 - n}; echo {n}").stdout, range(4))
    assert list(answers) == ["0\n", "1\n", "2\n", "3\n"]


def test_puts_files(guest):
    guest.put("/tmp/a folder/tool", "#!/bin/sh\necho ran\n", mode=0o755)
    assert guest.run("'/tmp/a folder/tool' && rm -r '/tmp/a folder'").stdout == "ran\n"


def test_background_commands(guest):
    job = guest.start("echo begun; sleep 600")
    guest.wait_for(f"test -s {job.log}")
    assert (job.running(), job.output()) == (True, "begun\n")
    job.stop()
    assert not job.running()


def test_reaches_a_port_only_once_it_is_forwarded(guest, port):
    ask = f"exec 3<>/dev/tcp/{HOST_ADDRESS}/{port} && echo hello >&3 && cat <&3"
    header = "".join(f"\\x{byte:02x}" for byte in port.to_bytes(2))
    ask_the_relay = f"exec 3<>/dev/tcp/10.0.2.101/1; printf '{header}hello\\n' >&3; cat <&3"
    assert "refused" in guest.run(ask, check=False).stderr
    assert guest.run(ask_the_relay, check=False).stdout == ""

    assert guest.forward(port) == f"{HOST_ADDRESS}:{port}"
    assert guest.run(ask).stdout == "HELLO\n"
    assert guest.run(ask_the_relay).stdout == "HELLO\n"


def test_docker_confines_the_sample_image(guest):
    guest.start_docker()
    label = guest.run(f"docker run --rm {IMAGE} cat /proc/self/attr/current").stdout
    assert label == "docker-default (enforce)\n"
