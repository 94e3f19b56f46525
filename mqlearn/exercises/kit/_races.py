"""Let the race tester judge an answer."""

from collections.abc import Callable, Mapping
from typing import Any

from mqlearn._support.frames import own_frames_of
from mqlearn.exercises._exercise import Run
from mqlearn.exercises._explain import took_a_pipeline_for_a_reply
from mqlearn.lab._simulator.errors import NoStep, NoVerdict
from mqlearn.lab._testers.race.report import RaceRun
from mqlearn.lab._testers.race.tester import race_test


def expect_no_race(
    run: Run,
    actors: Mapping[str, Callable[..., object]],
    scene: str = "",
    **options: Any,
) -> bool:
    """Fail an answer that some order of steps breaks, and show it that order.

    `scene` opens the verdict, and says who is doing what. `options` are those of `race_test`, and
    the message of an `assert` in `expect` says what went wrong. With `max_runs`, so many orders
    are enough. It returns whether it has tried them all.
    """
    report = race_test(actors, **options)
    if bad_run := report.shortest_failure or report._stopped_in:
        fail_with(run, bad_run, scene, alone=len(actors) == 1 and not options.get("faults"))
    if report.problem and not ("max_runs" in options and report._cut_short):
        raise NoVerdict(f"the race test could not finish: {report.problem}")
    return report.safe


def fail_with(run: Run, bad_run: RaceRun, scene: str, alone: bool = False) -> None:
    """Fail the answer, and tell it of this run. `alone` means that it had no rival and no fault."""
    if isinstance(bad_run._error, NoStep):
        run.expect(False, f"{scene} It did nothing.".strip())
    if (error := bad_run._error) and (isinstance(error, NoVerdict) or _is_a_plain_mistake(error)):
        raise error  # the checker tells these best, in the answer's own names
    if bad_run.problem:
        run.expect(False, f"{scene} The test could not finish: {bad_run!r}".strip())
    if alone:
        run.expect(False, f"{scene} Then {bad_run!r}".strip())
    run.show(bad_run.plot("The order of steps that breaks your answer"))
    run.expect(False, f"{scene} In this order of steps, {bad_run!r}".strip())


def _is_a_plain_mistake(error: BaseException) -> bool:
    """Some errors come from a typing mistake, and not from an unlucky order."""
    mistake = isinstance(error, NameError | ImportError) or took_a_pipeline_for_a_reply(error)
    return isinstance(error, NotImplementedError) or (mistake and bool(own_frames_of(error)))
