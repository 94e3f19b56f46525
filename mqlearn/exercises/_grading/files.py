"""List the files in a folder or a zip, with those in the zips inside. Nothing there is changed."""

import os
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

MB = 1_000_000
_MOST_IN_ALL = 2000 * MB
_DOWNLOAD_LIMITS = 20_000, 1000 * MB  # files, and their size when unpacked
_STUDENTS_LIMITS = 2_000, 100 * MB
_DEEPEST = 3  # zips inside zips
_LITTER = ("__MACOSX", "__pycache__", "site-packages")
_UTF8_FLAG = 0x800

# Each file or folder by its name in what was handed in, and where it is on the disk.
Files = dict[PurePosixPath, Path]


class Unreadable(Exception):
    """The file cannot be graded. The message goes on from its name, as in "is empty"."""


class Lister:
    """A zip is listed as a folder. `unopened` says why, for each that could not be."""

    def __init__(self, scratch: Path, own: list[Path]) -> None:
        self.unopened: dict[Path, str] = {}
        self._scratch, self._own = scratch, [path.resolve() for path in own]
        self._unpacked = self._count = 0

    def files_in(self, source: Path) -> Files:
        files = self._walk(source) if source.is_dir() else self._unzip(source, *_DOWNLOAD_LIMITS)
        return self._with_zips_opened(files, depth=1)

    def _walk(self, folder: Path, inside: bool = False) -> Files:
        files: Files = {}
        for path in sorted(folder.iterdir()):
            if _is_litter(path.name) or path.resolve() in self._own:
                continue
            # A link among a student's files may lead to another student's work.
            if (inside and path.is_symlink()) or os.path.exists(path / "pyvenv.cfg"):
                continue
            files[PurePosixPath(path.name)] = path
            with suppress(OSError):  # it is a file, or is closed to us
                files |= {path.name / name: file for name, file in self._walk(path, True).items()}
        return files

    def _with_zips_opened(self, files: Files, depth: int) -> Files:
        opened = dict(files)
        for name, file in files.items():
            if name.suffix.lower() == ".zip" and file.is_file() and depth < _DEEPEST:
                try:
                    # One that is all alone is the download itself.
                    limits = _STUDENTS_LIMITS if len(files) > 1 else _DOWNLOAD_LIMITS
                    inner = self._with_zips_opened(self._unzip(file, *limits), depth + 1)
                except Unreadable as why:
                    self.unopened[file] = str(why)
                else:
                    opened |= {name: self._scratch} | {name / n: f for n, f in inner.items()}
        return opened

    def _unzip(self, file: Path, most_files: int, most_bytes: int) -> Files:
        """Each file is saved under a number, so no name in a zip can say where to write."""
        try:
            with zipfile.ZipFile(file) as archive:
                members = self._within_limits(archive.infolist(), most_files, most_bytes)
                files: Files = {}
                for name, member in members.items():
                    files |= dict.fromkeys(name.parents[:-1], self._scratch)
                    self._count += 1
                    files[name] = self._scratch / str(self._count)
                    with archive.open(member) as packed, files[name].open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
                return files
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError) as error:
            raise Unreadable(f"is no zip, or is damaged ({error})") from None

    def _within_limits(
        self, members: list[zipfile.ZipInfo], most_files: int, most_bytes: int
    ) -> dict[PurePosixPath, zipfile.ZipInfo]:
        named = {_name_of(member): member for member in members if not member.is_dir()}
        named = {n: m for n, m in named.items() if n.parts and not any(map(_is_litter, n.parts))}
        size = sum(member.file_size for member in named.values())
        if len(named) > most_files:
            raise Unreadable(f"holds more than the limit of {most_files:,} files")
        if size > (room := min(most_bytes, _MOST_IN_ALL - self._unpacked)):
            raise Unreadable(f"unpacks to more than the limit of {room // MB:,} MB")
        usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if any(m.flag_bits & 1 or m.compress_type not in usual for m in named.values()):
            raise Unreadable("has a password, or an unusual kind of compression")
        self._unpacked += size
        return named


def _name_of(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):  # macOS writes UTF-8, and does not say so
            name = name.encode("cp437").decode()
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    return PurePosixPath(*(part for part in parts if part.strip(". ")))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.endswith("-checkpoint.ipynb") or name in _LITTER
