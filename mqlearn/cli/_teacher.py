"""The teacher's commands: `grade`, `nbgrader` and `slides`.

They import `mqlearn.exercises` late, because it loads the simulator, which a worker does without.
"""

import os
import signal
import warnings
from pathlib import Path

import click

from mqlearn._support.shipped import shipped
from mqlearn._support.text import printable, printable_lines
from mqlearn.cli._course import exercises_option, require_the_course_extra
from mqlearn.cli._nbgrader import for_nbgrader
from mqlearn.cli._slides import as_slides

_SET = """What to grade, with commas between, each with =POINTS if it is not worth 1: an id,
chapter-7, homework-7, stage-6, a range such as stage-1-5, or project. The default is all that was
handed in."""


@click.command(epilog="Students' code runs with your rights. This is no sandbox.")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="grades.csv",
    show_default=True,
    help="The table. The feedback pages and the summary go beside it.",
)
@click.option("--set", "lists", metavar="LIST", multiple=True, help=_SET)
@click.option(
    "--gradebook",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Canvas's gradebook or Moodle's grading worksheet. A copy gets the marks.",
)
@click.option("--column", metavar="NAME", help="The gradebook's column, if it has several.")
@exercises_option
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=os.cpu_count() or 1,
    help="How many students to grade at once. The default is one for each core.",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.IntRange(1, 600),
    default=20,
    show_default=True,
    help="How long one statement of a cell may run.",
)
def grade(
    source: Path,
    out: Path,
    lists: tuple[str, ...],
    gradebook: Path | None,
    column: str | None,
    module: Path | None,
    jobs: int,
    time_limit: int,
) -> None:
    """Grade a class: a platform's download, or a notebook or a folder for each student.

    SOURCE is a zip or a folder. Given one notebook, it prints the feedback and writes no file.
    """
    require_the_course_extra("jupyter_client", "ipykernel", "psutil")
    from mqlearn.exercises._grading.assignment import Assignment, points_as_set
    from mqlearn.exercises._grading.command import CannotGrade, grade_all, try_one
    from mqlearn.exercises._grading.files import Unreadable
    from mqlearn.exercises._grading.gradebook import BadGradebook, Gradebook
    from mqlearn.exercises._grading.reports import Reports

    if out.suffix.lower() != ".csv":
        raise click.BadParameter("the table's name must end in .csv", param_hint="--out")
    reports = Reports(out.expanduser())
    is_a_class = source.is_dir() or source.suffix.lower() == ".zip"
    if gradebook and gradebook.resolve() in [path.resolve() for path in reports.paths]:
        raise click.UsageError(f"{gradebook} would be written over: give --out another name")
    if (column and not gradebook) or (gradebook and not is_a_class):
        raise click.UsageError("--column needs --gradebook, which needs a class's download")
    try:
        assignment = Assignment(points_as_set(lists) if lists else {}, module, time_limit)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--set") from None

    warnings.filterwarnings("ignore", module="<cell>")  # about a student's code, as it is read
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `docker stop` is a Ctrl-C too
    try:
        if not is_a_class:
            return click.echo(printable_lines(try_one(source, assignment)))
        book = Gradebook(gradebook, column) if gradebook else None
        grade_all(source, assignment, reports, book, jobs, lambda s: click.echo(printable(s)))
    except (Unreadable, BadGradebook, CannotGrade, OSError) as error:
        file = {Unreadable: source, BadGradebook: gradebook}.get(type(error), "")
        raise click.ClickException(printable(f"{file} {error}".strip())) from None
    except KeyboardInterrupt:
        kept = f"Their rows are in {out}." if reports.saved else "No table was written."
        raise click.ClickException(f"interrupted after {reports.count}. {kept}") from None
    click.echo(f"Grades: {out}\nFeedback: {reports.feedback}\nSummary: {reports.summary}")
    if gradebook:
        click.echo(f"To upload: {reports.upload}")


@click.command()
@click.argument("chapter", type=int)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def nbgrader(chapter: int, folder: Path) -> None:
    """Write CHAPTER into DIR as a source notebook for nbgrader."""
    source = _notebook_of(chapter)
    _write_new(folder.expanduser() / source.name, for_nbgrader(source))


@click.command()
@click.argument("chapter", type=int)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def slides(chapter: int, folder: Path) -> None:
    """Write CHAPTER into DIR as a deck of slides."""
    require_the_course_extra("nbconvert")
    source = _notebook_of(chapter)
    _write_new(folder.expanduser() / f"{source.stem}.slides.html", as_slides(source))


def _notebook_of(chapter: int) -> Path:
    if sources := shipped(f"notebooks/{chapter:02}-*.ipynb"):
        return sources[0]
    raise click.BadParameter(f"there is no chapter {chapter}", param_hint="CHAPTER")


def _write_new(file: Path, text: str) -> None:
    if file.exists():
        raise click.ClickException(f"{file} is already there. It is untouched.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"cannot write {file}: {error}") from None
    click.echo(f"Wrote {file}")


COMMANDS = [grade, nbgrader, slides]
