"""Let the crash tester judge an answer."""

from typing import Any

from mqlearn._support.frames import own_frames_of
from mqlearn.exercises._exercise import Run
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._testers.crash.report import CrashReport
from mqlearn.lab._testers.crash.tester import crash_test


def crash_report(run: Run, *functions: Any, **options: Any) -> CrashReport:
    """Run a crash test for a judge that words its own verdict. Fail if it cannot finish."""
    report = crash_test(*functions, **options)
    _raise_the_answers_own_error(report)
    run.expect(not report.problem, f"The crash test could not finish: {report.problem}.")
    return report


def expect_guarantee(run: Run, wanted: str, *functions: Any, **options: Any) -> None:
    """Fail an answer that falls short of `wanted`, and show it its own shortest failing run.

    `wanted` is "at-least-once" or "effectively-once". The other arguments are `crash_test`'s.
    """
    if wanted not in ("at-least-once", "effectively-once"):
        raise ValueError(f"wanted must be 'at-least-once' or 'effectively-once', not {wanted!r}")
    report = crash_test(*functions, **options)
    _raise_the_answers_own_error(report)
    run.expect(not report.problem, f"The crash test stopped: {report.runs[-1]!r}")
    run.show(report.plot())
    failing = report.shortest_loss
    if wanted == "effectively-once":
        failing = failing or report.shortest_duplicate
    run.expect(
        not failing,
        f"The guarantee is `{report.guarantee}`, and it should be `{wanted}`. "
        f"Your shortest failing run:\n{failing!r}",
    )


def _raise_the_answers_own_error(report: CrashReport) -> None:
    """An error that needed no crash is told best by the checker, in the answer's own names."""
    error, crashes = report.runs[-1]._error, report.runs[-1].crashes
    if isinstance(error, NotImplementedError | NoVerdict):
        raise error
    if isinstance(error, Exception) and not crashes and own_frames_of(error):
        raise error
