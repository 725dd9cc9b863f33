"""The lab's command line."""

import argparse
import sys

from lab.errors import LabError
from lab.guest import IMAGE, Guest
from lab.image import KERNELS, ensure_image
from lab.session import SAMPLE_CONTAINER, attach_shell, become_node

WELCOME = f"""\
The guest is enrolled and runs the container `{SAMPLE_CONTAINER}` (label app=sample). Try:
  docker restart -t 0 {SAMPLE_CONTAINER}    (once a binding selects it)
  docker exec {SAMPLE_CONTAINER} cat /etc/shadow
  docker run --rm -it {IMAGE}
The agent's log is {{log}}. Leaving this shell discards the guest."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab", description="An emulated Stockade node.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build", help="build the guest, unless it is cached")
    shell = commands.add_parser("shell", help="boot a guest and open a shell in it")
    up = commands.add_parser("up", help="the same, enrolled with the console on this machine")
    up.add_argument("--server-port", type=int, required=True, help="the console's enrolment port")
    up.add_argument("--gateway-port", type=int, required=True, help="the console's gRPC port")
    up.add_argument("--token", required=True, help="an enrolment token")
    for booting in (shell, up):
        booting.add_argument("--kernel", choices=KERNELS, default=KERNELS[0])
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    image = ensure_image()
    if arguments.command == "build":
        print(image.folder)
        return
    print(f"Booting Linux {arguments.kernel} under emulation.", flush=True)
    with Guest(arguments.kernel) as guest:
        if arguments.command == "up":
            print("Enrolling, and starting Docker.", flush=True)
            agent = become_node(
                guest, arguments.server_port, arguments.gateway_port, arguments.token
            )
            print(WELCOME.format(log=agent.log), flush=True)
        attach_shell(guest)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
