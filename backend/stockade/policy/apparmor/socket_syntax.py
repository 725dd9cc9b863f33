"""Network and unix rules."""

import re
from ipaddress import ip_address

from stockade.policy.apparmor import arguments
from stockade.policy.apparmor.arguments import CONDITION, Conditions
from stockade.policy.apparmor.rules import Endpoint, NetworkRule, UnixRule
from stockade.policy.apparmor.scanner import NAME, Scanner, Token
from stockade.policy.apparmor.source import quoted
from stockade.policy.apparmor.vocabulary import (
    INTERNET,
    LOCAL_SOCKET_ACCESS,
    NAMED_FAMILIES,
    PROTOCOLS,
    SOCKET_ACCESS,
    SOCKET_TYPES,
)

_TYPES = (*SOCKET_TYPES, *PROTOCOLS)
_PEER = re.compile(r"peer\b")
_PORTS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def _ip(scanner: Scanner, token: Token) -> str:
    try:
        return "none" if token.text == "none" else str(ip_address(token.text))
    except ValueError:
        message = f"{quoted(token.text)} is not an IP address"
        help = "give one IPv4 or IPv6 address, or `none`"
        raise scanner.error(token, "invalid-condition", message, help) from None


def _ports(scanner: Scanner, token: Token) -> tuple[int, int]:
    match = _PORTS.fullmatch(token.text)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
        message = f"{quoted(token.text)} is not a port"
        help = "give a number up to 65535, or a range such as `80-443`"
        raise scanner.error(token, "invalid-condition", message, help)
    return int(match[1]), int(match[2] or match[1])


def _endpoint(scanner: Scanner, family: str | None, said: Conditions) -> Endpoint | None:
    ip, port = said.token("ip"), said.token("port")
    if not (first := ip or port):
        return None
    if family not in (None, *INTERNET):
        message = f"a `{family}` socket has no IP address or port"
        raise scanner.error(first, "invalid-condition", message)
    return Endpoint(_ip(scanner, ip) if ip else None, _ports(scanner, port) if port else None)


def _refuse_local_access(scanner: Scanner, access: tuple[str, ...], peer: Conditions) -> None:
    local = [name for name in access if name in LOCAL_SOCKET_ACCESS]
    if local and peer.found:
        message = f"`{local[0]}` does not involve a peer"
        help = "give it a rule of its own"
        raise scanner.error(peer.found[0].name, "invalid-condition", message, help)


def _socket_word(scanner: Scanner, choices: tuple[str, ...]) -> Token | None:
    ahead = scanner.peek(NAME)
    if not ahead or scanner.peek(CONDITION) or (scanner.starts_line() and ahead[0] not in choices):
        return None
    return scanner.token(NAME)


def network_rule(scanner: Scanner) -> NetworkRule:
    access = arguments.access(scanner, SOCKET_ACCESS)
    family = None
    kind = _socket_word(scanner, NAMED_FAMILIES + _TYPES)
    if kind and kind.text in NAMED_FAMILIES:
        family, kind = kind.text, _socket_word(scanner, _TYPES)
    elif kind and kind.text not in _TYPES:
        raise scanner.unknown(kind, "network family", NAMED_FAMILIES + _TYPES)
    if kind and kind.text not in _TYPES:
        raise scanner.unknown(kind, "socket type", _TYPES)
    if family and kind and kind.text in PROTOCOLS and family not in PROTOCOLS[kind.text][0]:
        message = f"`{kind.text}` is not a protocol of `{family}`"
        raise scanner.error(kind, "unknown-type", message)
    local = arguments.conditions(scanner, "ip", "port", "interface", "label", stop_at_peer=True)
    peer = arguments.peer_conditions(scanner, "ip", "port", "label")
    _refuse_local_access(scanner, access, peer)
    return NetworkRule(
        access=access,
        family=family,
        type=kind.text if kind else None,
        local=_endpoint(scanner, family, local),
        peer=_endpoint(scanner, family, peer),
        interface=local.text("interface"),
        label=local.text("label"),
        peer_label=peer.text("label"),
    )


def _unix_address(scanner: Scanner, said: Conditions) -> str | None:
    token = said.token("addr")
    if token and token.text not in ("none", "auto") and not token.text.startswith("@"):
        message = f"{quoted(token.text)} is not an abstract socket address"
        help = "use `@name`, `none` or `auto`; a socket with a path takes a file rule"
        raise scanner.error(token, "invalid-condition", message, help)
    return token.text if token else None


def unix_rule(scanner: Scanner) -> UnixRule:
    access = arguments.access(scanner, SOCKET_ACCESS)
    if not scanner.peek(_PEER):
        arguments.refuse_stray_word(scanner, SOCKET_ACCESS)
    local = arguments.conditions(scanner, "type", "protocol", "addr", stop_at_peer=True)
    peer = arguments.peer_conditions(scanner, "label", "addr")
    _refuse_local_access(scanner, access, peer)
    if (kind := local.token("type")) and kind.text not in SOCKET_TYPES:
        raise scanner.unknown(kind, "socket type", SOCKET_TYPES)
    if protocol := local.token("protocol"):
        message = "apparmor_parser does not support `protocol` in a unix rule"
        raise scanner.error(protocol, "invalid-condition", message)
    return UnixRule(
        access=access,
        type=local.text("type"),
        addr=_unix_address(scanner, local),
        peer_addr=_unix_address(scanner, peer),
        peer_label=peer.text("label"),
    )
