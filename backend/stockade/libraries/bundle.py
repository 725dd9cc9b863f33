"""Reads files, a folder or a tarball of `apparmor.d` into text by relative path, in memory."""

import io
import lzma
import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from stockade.core.errors import Invalid, TooLarge
from stockade.core.text import printable, tidy
from stockade.libraries.schemas import SkippedFile

MAX_FILES = 5_000
MAX_FILE_BYTES = 1_000_000
MAX_TOTAL_BYTES = 32 * 2**20
_TARBALLS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2")
_INCLUDE_FOLDERS = ("abstractions", "tunables", "abi", "local")
# Compiled policy, and links that only say how the machine loads its profiles.
_IGNORED_FOLDERS = ("cache", "disable", "force-complain", ".git", "__MACOSX")
PLACEHOLDER = ".keep"
_HERE = PurePosixPath()
_LINK = "it is a link or a special file; add the file that it points to"


@dataclass
class Bundle:
    files: dict[str, str] = field(default_factory=dict)
    skipped: list[SkippedFile] = field(default_factory=list)
    _folders: set[PurePosixPath] = field(default_factory=set)
    _seen: int = 0
    _bytes: int = 0

    def _count(self, size: int) -> None:
        self._seen += 1
        self._bytes += size
        if self._seen > MAX_FILES or self._bytes > MAX_TOTAL_BYTES:
            raise TooLarge(f"at most {MAX_FILES:,} files and 32 MiB, unpacked, are read at once")

    def skip(self, name: str, reason: str, size: int = 0) -> None:
        self._count(size)
        if _wanted(name):
            self.skipped.append(SkippedFile(path=printable(os.fsencode(name)), reason=reason))

    def add(self, name: str, content: bytes) -> None:
        path = PurePosixPath(name.replace("\\", "/").lstrip("/"))
        if ".." in path.parts or not path.parts or not name.isprintable():
            return self.skip(name, "its name is not a plain relative path", len(content))
        if len(content) > MAX_FILE_BYTES:
            return self.skip(name, "it is larger than 1 MB", len(content))
        try:
            text = tidy(content.decode())
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            return self.skip(name, f"line {line} is not UTF-8; save it as UTF-8", len(content))
        if "\0" in text:
            return self.skip(name, "it holds NUL bytes; save it as UTF-8 text", len(content))
        if self.files.get(str(path), text) != text:
            return self.skip(name, "another file of this name came first", len(content))
        self._count(len(content))
        if _wanted(name):
            self.files[str(path)] = text
        self._folders.add(path.parent)
        return None

    def add_folder(self, name: str) -> None:
        self._count(0)
        path = PurePosixPath(name.lstrip("/"))
        if ".." not in path.parts and name.isprintable():
            self._folders.add(path)

    def with_empty_folders(self, root: PurePosixPath = _HERE) -> "Bundle":
        """`include <folder>` needs the folder, so a hidden file stands for each empty one."""
        filled = {folder for name in self.files for folder in PurePosixPath(name).parents}
        for folder in sorted(self._folders - filled):
            if root in folder.parents and _wanted(f"{folder}/file"):
                self.files[f"{folder}/{PLACEHOLDER}"] = ""
        return self

    def rooted(self) -> "Bundle":
        """With paths relative to the `apparmor.d` folder, however deep that was packed."""
        root = _root([PurePosixPath(path) for path in self.files])
        result = Bundle(skipped=list(self.skipped))
        for name, text in sorted(self.with_empty_folders(root).files.items()):
            if (path := PurePosixPath(name)).is_relative_to(root):
                result.files[str(path.relative_to(root))] = text
            else:
                result.skipped.append(SkippedFile(path=name, reason=f"it is outside `{root}`"))
        return result


def _wanted(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.name.startswith(".") and not set(path.parts[:-1]) & set(_IGNORED_FOLDERS)


def _root(paths: list[PurePosixPath]) -> PurePosixPath:
    folders = {folder for path in paths for folder in path.parents}
    roots = [folder.parent for folder in folders if folder.name in _INCLUDE_FOLDERS]
    roots += [folder for folder in folders if folder.name == "apparmor.d"]
    if roots:
        return min(roots, key=lambda root: (len(root.parts), root))
    return PurePosixPath(posixpath.commonpath([str(path.parent) for path in paths] or ["."]))


def from_uploads(uploads: Iterable[tuple[str, bytes]]) -> Bundle:
    bundle = Bundle()
    for name, content in uploads:
        if name.lower().endswith(_TARBALLS):
            _unpack(bundle, name, content)
        else:
            bundle.add(name, content)
    return bundle.rooted()


def _unpack(bundle: Bundle, name: str, content: bytes) -> None:
    try:
        with tarfile.open(fileobj=io.BytesIO(content), tarinfo=_BoundedHeader) as archive:
            for member in archive:
                if member.isdir():
                    bundle.add_folder(member.name)
                elif member.size > MAX_FILE_BYTES:
                    bundle.skip(member.name, "it is larger than 1 MB", member.size)
                elif member.isreg() and (file := archive.extractfile(member)):
                    bundle.add(member.name, file.read())
                else:
                    bundle.skip(member.name, _LINK, member.size)
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, RecursionError):
        raise Invalid(f"`{printable(name)}` is not a tarball, or is cut short") from None


class _BoundedHeader(tarfile.TarInfo):
    """Extended headers are read whole before any member is seen, so they need a limit too."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedHeader":
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (not header.isreg() and header.size > 65_536):
            raise TooLarge("the tarball has a header of more than 64 KiB")
        return header


def from_folder(folder: Path) -> Bundle:
    """Links are never followed, so nothing outside the folder is read."""
    bundle = Bundle()
    for path in _walk(folder):
        name = path.relative_to(folder).as_posix()
        try:
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                bundle.skip(name, _LINK)
            elif path.is_dir():
                bundle.add_folder(name)
            else:
                with path.open("rb") as file:
                    bundle.add(name, file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            bundle.skip(name, f"it cannot be read: {error.strerror}")
    return bundle.with_empty_folders()


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _IGNORED_FOLDERS)
        yield from (Path(parent, name) for name in [*folders, *sorted(names)])
