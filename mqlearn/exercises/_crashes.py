"""Let the crash tester judge an answer."""

from typing import Any

from mqlearn.exercises._exercise import Run
from mqlearn.lab._tester import CrashReport, crash_test

# A crash test is about a hundred runs, which a slow or busy machine must have time for.
CRASH_TIME_LIMIT = 30


def finished_report(run: Run, *functions: Any, **options: Any) -> CrashReport:
    """Run a crash test for a judge that words its own verdict. Fail if it cannot finish."""
    report = crash_test(*functions, **options)
    run.expect(not report.problem, f"The crash test could not finish: {report.problem}.")
    return report


def expect_guarantee(run: Run, wanted: str, *functions: Any, **options: Any) -> None:
    """Fail an answer that falls short of `wanted`, and show it its own shortest failing run."""
    report = crash_test(*functions, **options)
    if isinstance(error := report.runs[-1]._error, NotImplementedError):
        raise error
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
