"""Text from outside, made fit to store."""

import io


def tidy(text: str) -> str:
    """Without a byte-order mark, and with plain line ends."""
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).read()


def printable(data: bytes | str, limit: int = 8_192) -> str:
    """Whatever a node sent, with what is not UTF-8, and NUL, spelt as escapes."""
    text = data.decode(errors="backslashreplace") if isinstance(data, bytes) else data
    return text[:limit].replace("\0", "\\x00")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
