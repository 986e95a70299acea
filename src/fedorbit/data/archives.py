"""The images and tables in a folder, a zip or a tar, read in place and alike."""

import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from fedorbit.data.files import files_under, is_stray
from fedorbit.data.limits import MAX_IMAGE_FILE_BYTES
from fedorbit.data.tables import TABLE_NAMES
from fedorbit.errors import InputError

CLASSES_FILE = "classes.txt"
_DECODED_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif")
# Counted as images too, so that they are refused by name and not silently left out.
_OTHER_SUFFIXES = (".jp2", ".ppm", ".pgm", ".heic", ".avif")
# zipfile raises RuntimeError for a password or an unknown method; tarfile, KeyError for a bad link.
_READ_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


@dataclass(frozen=True, slots=True)
class SourceFile:
    container: Path
    parts: tuple[str, ...]
    """The folders and the name, below `container`."""
    size_bytes: int
    load: Callable[[], bytes]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    def __str__(self) -> str:
        return str(self.container.joinpath(*self.parts))

    def read(self) -> bytes:
        if self.size_bytes > MAX_IMAGE_FILE_BYTES:
            raise InputError(f"data.path: {self} is over 1 GiB; cut it into tiles, or remove it")
        try:
            return self.load()
        except _READ_ERRORS as error:
            raise InputError(f"data.path: cannot read {self} ({error}); replace it") from error


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_DECODED_SUFFIXES + _OTHER_SUFFIXES)


def _is_wanted(name: str) -> bool:
    return is_image_name(name) or name.lower() in (CLASSES_FILE, *TABLE_NAMES)


def topmost(files: list[SourceFile], name: str) -> list[SourceFile]:
    """The files of that name which lie least deep, such as one for each split."""
    found = sorted((f for f in files if f.parts[-1].lower() == name), key=lambda f: f.parts)
    depth = min((len(file.parts) for file in found), default=0)
    return [file for file in found if len(file.parts) == depth]


def copied_to(
    spool: IO[bytes], files: list[SourceFile], stored: list[SourceFile]
) -> list[SourceFile]:
    """Copies that can be read in any order, as the members of a compressed tar cannot."""

    def load(offset: int, size_bytes: int) -> bytes:
        spool.seek(offset)
        return spool.read(size_bytes)

    copies = {file.parts: file for file in files}
    for file in stored:
        if file.parts in copies:
            place = spool.tell(), spool.write(file.read())
            copies[file.parts] = replace(file, load=partial(load, *place))
    return [copies[file.parts] for file in files]


def files_behind(path: Path) -> list[Path]:
    """The files on disk that `source_files` reads."""
    return [file for file in files_under(path) if file == path or _is_wanted(file.name)]


@contextmanager
def source_files(path: Path) -> Iterator[list[SourceFile]]:
    """The images and tables under `path`, in the order that is fastest to read, strays left out."""
    if path.is_dir():
        depth = len(path.parts)
        found = files_behind(path)
        yield _listed(path, ((f.parts[depth:], f.stat().st_size, f.read_bytes) for f in found))
        return
    try:
        is_tar = tarfile.is_tarfile(path)
        archive = tarfile.open(path) if is_tar else zipfile.ZipFile(path)  # noqa: SIM115
    except _READ_ERRORS as error:
        raise _unreadable(path, error) from error
    with archive:
        try:
            files = _listed(path, _members(archive))
        except _READ_ERRORS as error:
            raise _unreadable(path, error) from error
        yield files


def _unreadable(path: Path, error: Exception) -> InputError:
    if isinstance(error, PermissionError):
        return InputError(f"data.path: cannot read {path}: {error.strerror}; check its permissions")
    return InputError(
        f"data.path: {path} is not a whole zip or tar archive; fetch it again, or unpack it and"
        " give the folder"
    )


_Member = tuple[tuple[str, ...], int, Callable[[], bytes]]


def _listed(container: Path, members: Iterator[_Member]) -> list[SourceFile]:
    # Of two members with one name the later counts, as it would after unpacking.
    files = {}
    for given, size_bytes, load in members:
        # macOS decomposes accents, which would change the order of rows.
        parts = tuple(unicodedata.normalize("NFC", part) for part in given if part not in ("", "."))
        if parts and _is_wanted(parts[-1]) and not any(map(is_stray, parts)):
            files[parts] = SourceFile(container, parts, size_bytes, load)
    return list(files.values())


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    if isinstance(archive, zipfile.ZipFile):
        for info in archive.infolist():
            if not info.is_dir():
                yield _zip_parts(info), info.file_size, partial(archive.read, info)
        return
    for member in archive:
        if member.isfile() or member.islnk() or member.issym():
            yield tuple(member.name.split("/")), member.size, partial(_read_tar, archive, member)
    # tarfile takes a cut between members, or inside a header, for the end of the archive.
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError


def _zip_parts(info: zipfile.ZipInfo) -> tuple[str, ...]:
    name = info.filename
    # Many archivers write UTF-8 without the flag that says so, and some write backslashes.
    with suppress(UnicodeError):
        name = name.encode("cp437").decode()
    return tuple(name.replace("\\", "/").split("/"))


def _read_tar(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    return file.read() if file else b""
