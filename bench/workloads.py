"""Seeded container profiles of an ordinary size, no two alike."""

import random

_PLACES = ("/etc", "/srv", "/var/lib", "/var/log", "/usr/share", "/run", "/opt")
_TAILS = ("/", "/*", "/**", "/*.conf", "/data/**", "/{cache,tmp}/**", "/[0-9]*.log", "/state.db")
_PERMISSIONS = ("r", "rw", "rwk")
_COMMON = (
    "/proc/sys/kernel/random/boot_id r,",
    "@{PROC}/@{pid}/** r,",
    "/sys/devices/system/cpu/** r,",
    "/sys/fs/cgroup/** r,",
    "/tmp/** rw,",
    "/usr/bin/* rix,",
    "/usr/lib/** mr,",
    "/etc/ssl/** r,",
    "capability setuid,",
    "capability setgid,",
    "capability net_bind_service,",
    "capability chown,",
    "network inet stream,",
    "network inet6 stream,",
    "signal peer=@{profile_name},",
)


def workload(number: int) -> str:
    """Two abstractions, six rules that others have too, and up to 25 that no other has."""
    chance, name = random.Random(number), f"service-{number}"
    own = {
        f"{chance.choice(_PLACES)}/{name}{chance.choice(_TAILS)} {chance.choice(_PERMISSIONS)},"
        for _ in range(chance.randint(8, 24))
    }
    includes = ("include <abstractions/base>", "include <abstractions/nameservice>")
    rules = (*includes, f"/usr/sbin/{name} mr,", *sorted(own), *chance.sample(_COMMON, 6))
    body = "".join(f"  {rule}\n" for rule in rules)
    return f"include <tunables/global>\nprofile {name} {{\n{body}}}\n"
