"""The files of the project: the learner's, and the model answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mqlearn._support.process import kept_folder
from mqlearn.exercises._stages import STAGES, Stage

_MOST_BYTES = 1_000_000


def model_file(stage: Stage) -> Path:
    last_to_add_code = STAGES[min(stage.number, 10) - 1]  # stage 11 only puts it on a real server
    return Path(__file__).with_name("models") / f"{last_to_add_code.stem}.py"


@contextmanager
def snapshot(file: Path) -> Iterator[Path]:
    """Lend a copy of `file` in a folder of its own, so that a save in mid-check changes nothing."""
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    if file.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{file.name} is larger than the limit of {_MOST_BYTES:,} bytes")
    with kept_folder() as folder:
        (folder / file.name).write_bytes(file.read_bytes())
        yield folder / file.name
