"""What one student handed in, and how it is read."""

import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mqlearn.exercises._grading.files import MB, Files, Unreadable

_LARGEST_NOTEBOOK = 30 * MB
_MOST_CODE = 300_000  # characters in one notebook
_MOST_COPIED = 50 * MB
_MOST_SHOWN = 100_000  # characters of a Python file
# A browser or an editor may add to a name, as in "07.ipynb.txt" and "myqueue (1).py".
NOTEBOOK = re.compile(r"(.+)\.ipynb(\.txt|\.json)?", re.IGNORECASE | re.DOTALL)
_QUEUE = re.compile(r"(?!.*test)(.*[-_ ])?my[-_ ]?queue.*\.py(\.txt)?", re.IGNORECASE)
_COPY_NUMBER = re.compile(r"(-\d+| ?\(\d+\))(?=\.py$)")


@dataclass(frozen=True)
class Student:
    """The last three are known only if a platform's download says them."""

    name: str
    id: str = ""
    late: bool | None = None
    platform: str = ""

    @property
    def order(self) -> tuple[str, ...]:
        return self.name.casefold(), self.name, self.id

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id else self.name


@dataclass
class Submission:
    """`unopened` has each zip that could not be opened, and why."""

    student: Student
    files: Files = field(default_factory=dict)
    unopened: dict[PurePosixPath, str] = field(default_factory=dict)

    @property
    def names(self) -> list[PurePosixPath]:
        return sorted((n for n, file in self.files.items() if file.is_file()), key=_nearest_first)

    @property
    def notebooks(self) -> list[PurePosixPath]:
        return [name for name in self.names if NOTEBOOK.fullmatch(name.name)]

    @property
    def queues(self) -> list[PurePosixPath]:
        return [name for name in self.names if _QUEUE.fullmatch(name.name)]

    @property
    def other_modules(self) -> list[PurePosixPath]:
        return [n for n in self.names if n.suffix == ".py" and not _QUEUE.fullmatch(n.name)]

    def text_of(self, name: PurePosixPath) -> str:
        with self.files[name].open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(_MOST_SHOWN)

    def copy_into(self, scratch: Path, beside: PurePosixPath) -> Path:
        """Copy the files that their code may need. Return the copy of the folder of `beside`."""
        room = _MOST_COPIED
        sizes = {n: _size(self.files[n]) for n in self.names if not NOTEBOOK.fullmatch(n.name)}
        for name in sorted(sizes, key=lambda name: (name.suffix != ".py", sizes[name])):
            if sizes[name] <= room:
                room -= sizes[name]
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                # Canvas renames a second upload, but their code still says `import helper`.
                plain = without_copy_number(name)
                for copy in {name, name if plain in self.files else plain}:
                    shutil.copyfile(self.files[name], scratch / copy)
        home = (scratch / beside).parent
        home.mkdir(parents=True, exist_ok=True)
        return home


def without_copy_number(name: PurePosixPath) -> PurePosixPath:
    return name.with_name(_COPY_NUMBER.sub("", name.name))


def _nearest_first(name: PurePosixPath) -> tuple[int, str]:
    return len(name.parts), str(name.with_suffix(""))


def _size(file: Path) -> int:
    return file.stat().st_size


def read_cells(file: Path) -> list[tuple[str, str]]:
    """Return each cell's type and source. Outputs and metadata are never looked at."""
    try:
        if _size(file) > _LARGEST_NOTEBOOK:
            raise Unreadable(f"is larger than the limit of {_LARGEST_NOTEBOOK // MB} MB")
        if _size(file) == 0:
            raise Unreadable("is empty")
        notebook = json.loads(file.read_bytes())
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror})") from error
    except UnicodeError as error:
        raise Unreadable(
            "is not a notebook, or was saved in another encoding than UTF-8"
        ) from error
    except (ValueError, RecursionError) as error:
        raise Unreadable("is not a notebook: it is another kind of file, or is damaged") from error
    except (TypeError, KeyError) as error:
        raise Unreadable("is not a notebook: it has no cells in Jupyter's format 4") from error
    if sum(len(source) for kind, source in cells if kind == "code") > _MOST_CODE:
        raise Unreadable(f"has more than the limit of {_MOST_CODE:,} characters of code")
    return [(str(kind), source.replace("\r\n", "\n").strip("\n")) for kind, source in cells]
