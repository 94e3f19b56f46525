"""The commands for following the course: `lab` and `progress`."""

import os
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import click

from mqlearn._support.course_folder import QUEUE_FILE, shadow_warnings
from mqlearn.cli._folder import DEFAULT_FOLDER, copy_course, default_folder, where_to_go_on

_COURSE_EXTRA = ("jupyterlab", "ipywidgets", "httpx", "bs4")
_folder_argument = click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)


def _add_exercises(_: click.Context, __: click.Parameter, file: Path | None) -> Path | None:
    if file:
        from mqlearn.exercises._adding import add_from

        try:
            add_from(file)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return file


exercises_option = click.option(
    "--exercises",
    "module",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_add_exercises,
    help="A teacher's own module of exercises.",
)


def require_the_course_extra(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise click.ClickException(
            f"the course needs {', '.join(missing)}. Install mqlearn with its `course` extra: "
            'in the mqlearn checkout, run  pip install ".[course]"'
        )


@click.command(epilog=f"DIR defaults to ./{DEFAULT_FOLDER}, or to the course folder you are in.")
@_folder_argument
@click.option("--copy-only", is_flag=True, help="Stop after the copy.")
@click.option("--no-browser", is_flag=True, help="Print the address instead of opening it.")
@click.option("--port", type=click.IntRange(0, 65535), help="The port for JupyterLab.")
@click.option("--allow-root", is_flag=True, help="Let JupyterLab run as root.")
def lab(
    folder: Path | None, copy_only: bool, no_browser: bool, port: int | None, allow_root: bool
) -> None:
    """Copy the course into DIR and open it where you stopped. Your files are never overwritten."""
    folder = (folder or default_folder()).expanduser().resolve()
    _copy(folder)
    if copy_only:
        return
    require_the_course_extra(*_COURSE_EXTRA)
    options = [f"--LabApp.default_url=/lab/tree/{where_to_go_on(folder)}", "--ip=127.0.0.1"]
    options += [f"--ServerApp.root_dir={folder}"]
    options += ["--no-browser"] * no_browser + ["--allow-root"] * allow_root
    options += [] if port is None else [f"--port={port}"]
    # JupyterLab's terminals start here, with this PATH. A login shell would reset the PATH.
    os.chdir(folder)
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if os.name == "posix":
        options += [f"--ServerApp.terminado_settings=shell_command={os.getenv('SHELL') or 'sh'}"]
    click.echo("Save your notebooks (File > Save All) before you stop JupyterLab with Ctrl-C.")

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(options)  # type: ignore[no-untyped-call]


def _copy(folder: Path) -> None:
    try:
        report = copy_course(folder)
    except OSError as error:
        raise click.ClickException(f"cannot copy the course into {folder}: {error}") from None
    click.echo(f"The course is in {folder} (notebooks added: {len(report.added)}).")
    if report.starter_added:
        click.echo(f"Your own queue starts in {QUEUE_FILE}.")
    for name in report.outdated:
        click.echo(f"{name} has a newer version. To get it, rename yours and run this again.")
    for name in report.foreign:
        click.echo(f"{name} was already there and differs from this version. It is untouched.")
    for warning in shadow_warnings(folder):
        click.echo(warning)


@click.command()
@_folder_argument
@exercises_option
def progress(folder: Path | None, module: Path | None) -> None:
    """Show which exercises and stages are passed in DIR, your course folder."""
    # Imported here because it loads the simulator, which the other commands do without.
    from mqlearn.exercises import _progress

    searched = (folder or Path()).expanduser()
    if not searched.is_dir():
        raise click.ClickException(f"there is no folder {searched}")
    course = _progress.progress_folder_of(searched)
    if course is None and folder is None:
        course = _progress.progress_folder_of(Path(DEFAULT_FOLDER))
    if course is None:
        raise click.ClickException(
            f"there is no course in {searched.resolve()}. Name your course folder, as in "
            f"`mqlearn progress {DEFAULT_FOLDER}`, or make one with `mqlearn lab`."
        )
    report = _progress.progress(course)
    if report.problem:
        raise click.ClickException(report.problem)
    click.echo(report._in_a_terminal(course))


COMMANDS = [lab, progress]
