"""The fixed words of the AppArmor language."""

from collections.abc import Mapping


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _access(names: str, **short_forms: str) -> Mapping[str, tuple[str, ...]]:
    """Each accepted word and the permissions that it stands for."""
    table: dict[str, tuple[str, ...]] = {name: (name,) for name in names.split()}
    if short_forms:
        read, write = _words(short_forms["read"]), _words(short_forms["write"])
        table |= {"r": read, "read": read, "w": write, "write": write}
        table |= {"rw": read + write, "wr": read + write}
    return table


def permissions_of(table: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(word for word, meaning in table.items() if meaning == (word,))


# In the kernel's order.
CAPABILITIES = _words("""
    chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio
    sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time
    sys_tty_config mknod lease audit_write audit_control setfcap mac_override mac_admin syslog
    wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore
""")
FAMILIES = _words("""
    unspec unix inet ax25 ipx appletalk netrom bridge atmpvc x25 inet6 rose decnet netbeui
    security key netlink packet ash econet atmsvc rds sna irda pppox wanpipe llc ib mpls can tipc
    bluetooth iucv rxrpc isdn phonet ieee802154 caif alg nfc vsock kcm qipcrtr smc xdp mctp
""")
NAMED_FAMILIES = tuple(name for name in FAMILIES if name != "decnet")  # only `network,` covers it
INTERNET = ("inet", "inet6")
SOCKET_TYPES = _words("stream dgram seqpacket raw rdm packet")
PROTOCOLS = {"tcp": (INTERNET, "stream"), "udp": (INTERNET, "dgram"), "icmp": (("inet",), "raw")}
SIGNALS = _words("""
    term kill hup int quit ill trap abrt bus fpe usr1 segv usr2 pipe alrm stkflt chld cont stop
    stp ttin ttou urg xcpu xfsz vtalrm prof winch io pwr sys emt exists
""") + tuple(f"rtmin+{number}" for number in range(33))

LOCAL_SOCKET_ACCESS = _words("create bind listen shutdown getattr setattr getopt setopt")
PEER_SOCKET_ACCESS = _words("connect send receive accept")
SOCKET_ACCESS = _access(
    " ".join(LOCAL_SOCKET_ACCESS + PEER_SOCKET_ACCESS), read="receive", write="send"
)
SIGNAL_ACCESS = _access("send receive", read="receive", write="send")
PTRACE_ACCESS = _access("trace read tracedby readby", read="read", write="trace")
DBUS_ACCESS = _access("send receive bind eavesdrop", read="receive", write="send")
MQUEUE_ACCESS = _access("create open delete read write getattr setattr", read="read", write="write")
IO_URING_ACCESS = _access("sqpoll override_creds")
USERNS_ACCESS = _access("create")

# The flags of mount(2): the bit, the word that sets it and the word that clears it.
MOUNT_FLAGS: tuple[tuple[int, str, str | None], ...] = (
    (0, "ro", "rw"),
    (1, "nosuid", "suid"),
    (2, "nodev", "dev"),
    (3, "noexec", "exec"),
    (4, "sync", "async"),
    (5, "remount", None),
    (6, "mand", "nomand"),
    (7, "dirsync", None),
    (8, "nosymfollow", "symfollow"),
    (10, "noatime", "atime"),
    (11, "nodiratime", "diratime"),
    (12, "bind", None),
    (13, "move", None),
    (15, "silent", "loud"),
    (16, "acl", "noacl"),
    (17, "unbindable", None),
    (18, "private", None),
    (19, "slave", None),
    (20, "shared", None),
    (21, "relatime", "norelatime"),
    (23, "iversion", "noiversion"),
    (24, "strictatime", "nostrictatime"),
    (25, "lazytime", "nolazytime"),
    (31, "nouser", "user"),
)
MOUNT_RECURSIVE = 1 << 14
PROPAGATION = ("unbindable", "private", "slave", "shared")


def _mount_options() -> tuple[Mapping[str, int], Mapping[str, int]]:
    sets = {word: 1 << bit for bit, word, _ in MOUNT_FLAGS}
    clears = {word: 1 << bit for bit, _, word in MOUNT_FLAGS if word}
    sets |= {f"r{word}": sets[word] | MOUNT_RECURSIVE for word in ("bind", *PROPAGATION)}
    sets |= {f"make-{r}{word}": sets[r + word] for word in PROPAGATION for r in ("", "r")}
    synonyms = {"r": "ro", "read-only": "ro", "B": "bind", "M": "move", "R": "rbind"}
    sets |= {word: sets[meaning] for word, meaning in synonyms.items()}
    return {**sets, "verbose": sets["silent"]}, {**clears, "w": clears["rw"]}


MOUNT_SETS, MOUNT_CLEARS = _mount_options()

MODES = _words("enforce complain kill unconfined prompt default_allow")
OPPOSITE_FLAGS = (
    ("chroot_relative", "namespace_relative"),
    ("mediate_deleted", "delegate_deleted"),
    ("attach_disconnected", "no_attach_disconnected"),
    ("chroot_attach", "chroot_no_attach"),
)
PLAIN_FLAGS = (
    *MODES,
    *(flag for pair in OPPOSITE_FLAGS for flag in pair),
    *_words("audit debug interruptible attach_disconnected.ipc"),
)
# Linux's names, whichever system reads the policy.
ERROR_NAMES = _words("""
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT
    ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG
    ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY
    ELOOP EWOULDBLOCK ENOMSG EIDRM ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT
    EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT EDEADLOCK EBFONT ENOSTR ENODATA ETIME ENOSR ENONET
    ENOPKG EREMOTE ENOLINK EADV ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW ENOTUNIQ
    EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC EILSEQ ERESTART ESTRPIPE EUSERS
    ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT
    EOPNOTSUPP ENOTSUP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH
    ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS ETIMEDOUT
    ECONNREFUSED EHOSTDOWN EHOSTUNREACH EALREADY EINPROGRESS ESTALE EUCLEAN ENOTNAM ENAVAIL EISNAM
    EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE ECANCELED ENOKEY EKEYEXPIRED EKEYREVOKED EKEYREJECTED
    EOWNERDEAD ENOTRECOVERABLE ERFKILL EHWPOISON
""")

_BYTES = _words("K KB M MB G GB")
_SECONDS = _words("s sec second seconds min minute minutes h hour hours d day days week weeks")
_FRACTIONS = _words("us microsecond microseconds ms millisecond milliseconds")
RLIMIT_UNITS: Mapping[str, tuple[str, ...]] = {
    "cpu": _SECONDS + _FRACTIONS,
    "rttime": _SECONDS + _FRACTIONS,
    **dict.fromkeys(_words("fsize data stack core rss as memlock msgqueue"), _BYTES),
    **dict.fromkeys(_words("nofile ofile nproc locks sigpending nice rtprio"), ()),
}
