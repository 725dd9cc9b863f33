"""Finding included files. A name resolves inside the document's library or not at all."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stockade.policy.apparmor.parser import parse
from stockade.policy.apparmor.source import PolicyError, quoted
from stockade.policy.apparmor.tree import Tree
from stockade.policy.memory import memory

_USUAL_ROOT = "/etc/apparmor.d/"
_LEFTOVER = re.compile(
    r"\..*|README|.*(?:~|\.(?:dpkg-(?:new|old|dist|bak|remove)|pacsave|pacnew|rpm(?:new|save)|orig|rej))"
)
_CACHED_LENGTH = 100_000  # longer files are parsed each time, which bounds the cache


class FolderLibrary(Mapping[str, str]):
    """A library that can list one folder without listing everything."""

    @abstractmethod
    def names_in(self, folder: str) -> list[str] | None:
        """The files directly in a folder, or None if there is no such folder."""

    @abstractmethod
    def shown_as(self, path: str) -> str:
        """What sources and diagnostics call one of its files."""


@memory.remembered(1024)
def _parse_cached(name: str, text: str) -> Tree:
    memory.used += len(text) // 8
    return parse(name, text)


def read_included(library: Mapping[str, str], path: str) -> tuple[str, str]:
    """The file's name for people, and its text."""
    return library.shown_as(path) if isinstance(library, FolderLibrary) else path, library[path]


def parse_included(name: str, text: str) -> Tree:
    return _parse_cached(name, text) if len(text) <= _CACHED_LENGTH else parse(name, text)


def is_leftover(name: str) -> bool:
    """Whether a folder's file is passed over: a hidden one, a README or a backup."""
    return bool(_LEFTOVER.fullmatch(name))


class Finder:
    def __init__(self, library: Mapping[str, str]) -> None:
        self.library = library

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for path in self.library:
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, []).append(name)
        for folder in list(folders):
            while folder := folder.rpartition("/")[0]:
                folders.setdefault(folder, [])
        return folders

    def _names_in(self, folder: str) -> list[str] | None:
        if isinstance(self.library, FolderLibrary):
            return self.library.names_in(folder)
        return self._folders.get(folder)

    def locate(self, name: str, searched: bool) -> tuple[str, ...] | None:
        """The library paths that a name stands for: one file, those of a folder, or None.

        A name without `<>` is first tried as `./name`, which a library on disk reads from the
        working directory, as apparmor_parser does.
        """
        inside = name.removeprefix(_USUAL_ROOT)
        parts = [part for part in inside.split("/") if part not in ("", ".")]
        if inside.startswith("/") or ".." in parts or not parts:
            message = f"{quoted(name)} is outside the include library"
            help = "add the file to the library and name it as `<folder/name>`"
            raise PolicyError("include-outside-library", message, help, about=name)
        path = "/".join(parts)
        for candidate in (path,) if searched or inside != name else (f"./{path}", path):
            if candidate in self.library:
                return (candidate,)
            if (names := self._names_in(candidate)) is not None:
                return tuple(f"{candidate}/{n}" for n in sorted(names) if n and not is_leftover(n))
        return None


@dataclass(slots=True)
class Reading:
    """All that one document took from its library."""

    located: dict[tuple[str, bool], tuple[str, ...] | None] = field(default_factory=dict)
    texts: dict[str, tuple[str, str]] = field(default_factory=dict)

    def holds_for(self, library: Mapping[str, str]) -> bool:
        finder = Finder(library)
        if any(finder.locate(*name) != paths for name, paths in self.located.items()):
            return False
        return all(read_included(library, path) == file for path, file in self.texts.items())
