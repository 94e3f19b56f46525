"""Put a finished run into words, as a `CrashRun`."""

from collections.abc import Callable, Iterator
from functools import partial

from mqlearn.lab._simulator import events as kinds
from mqlearn.lab._simulator.events import Event
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.under_test import simulation
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.crash.execution import CrashExecution, CrashTest
from mqlearn.lab._testers.crash.run import CrashRun
from mqlearn.lab._testers.moments import Moment, moments_of
from mqlearn.lab._testers.problems import library_line
from mqlearn.lab._testers.story import Row, tell
from mqlearn.lab._testers.words import Words, duration

WORKERS = ("worker-1", "worker-2")


def record(execution: CrashExecution, replay: Callable[[], CrashRun]) -> CrashRun:
    words, two_workers = execution.test.words, execution.scheduler.exhaustive
    events = [event for n, event in enumerate(execution.events) if n not in execution.left_out]
    about_no_job = {id(execution.events[n]) for n in execution.bookkeeping.about_no_job}
    lost = [job for job, count in execution.counts.items() if not count]
    columns = None
    if two_workers:
        events = _without_the_idle_end([event for event in events if event.actor or not event.role])
        folded = {n for n, event in enumerate(events) if id(event) in about_no_job}
        columns = tell(events, WORKERS, words, bookkeeping=folded)
    moments = zip(events, moments_of(events, words), strict=True)
    rows = [
        _row(who, text, moment, id(event) in about_no_job)
        for event, moment in moments
        for who, text in _lines(event, words)
    ]
    return CrashRun(
        crashes=tuple(_where(event, words) for event in execution.crashes),
        counts=execution.counts,
        story=tuple((row.label.replace("CRASH", "crash"), row.text) for row in rows),
        _rows=tuple(rows),
        problem=execution.problem,
        _error=execution.error,
        _found_in={job: _places_holding(job, execution) for job in lost},
        _leftovers=tuple(words.word(place, 60) for place in execution.leftovers),
        _calls_with_work=execution.calls_with_work,
        _longest_step=execution.longest_step,
        _plan=tuple(execution.scheduler.plan.faults),
        _counts_effects="effects" in execution.test.functions,
        _replay=replay,
        _workers=2 if two_workers else 1,
        _columns=columns,
        _has_threads=any(len(event.point.actor) > 1 for event in events if event.point),
        _has_deadlines=bool(
            execution.scheduler.clocks_read or execution.scheduler.world.server.has_deadlines
        ),
    )


def again(test: CrashTest, play: Callable[[World], CrashExecution]) -> CrashRun:
    """Replay a run after its test is over."""
    users_variables = Snapshot(test.functions.values())
    with simulation(test.functions.values(), test.schema) as world:
        run = record(play(world), partial(again, test, play))
    if test.resets_variables:
        users_variables.restore()
    return run


def _without_the_idle_end(events: list[Event]) -> list[Event]:
    """Leave out the last rounds, in which the workers only made sure that nothing is left."""
    end = len(events)
    for n, event in reversed(list(enumerate(events))):
        match event.what:
            case kinds.TimePassed(why="idle"):
                end = n
            case kinds.Handle() | kinds.TimePassed(why="restart") | kinds.Ended(_, BaseException()):
                break
            case kinds.Command() | kinds.Statement() if event.footprint.changes:
                break
    return events[:end]


def _where(event: Event, words: Words) -> str:
    assert isinstance(event.what, kinds.Crash)
    place = "" if event.role == "step" else f"in {event.role}, "
    return place + words.point(event.what.side, event.what.step)


def _lines(event: Event, words: Words) -> Iterator[tuple[str, str]]:
    who = event.actor or event.role
    match what := event.what:
        case kinds.Command() | kinds.Statement() | kinds.Handle(finished=False):
            line = library_line(event)
            yield who, f"{words.line(what, 56)}  [{line}]" if line else words.line(what)
        case kinds.Blocked(step, for_ever=True):
            yield who, f"{words.intent(step)} -> waits for a job"
        case kinds.Uncommitted():
            yield who, "SQL was never committed, so it is rolled back"
        case kinds.Crash(side, step):
            yield "crash", words.point(side, step)
        case kinds.TimePassed(seconds, "restart"):
            yield "clock", f"{duration(seconds)} later, a new process starts"
        case kinds.TimePassed(seconds, "idle") if seconds:
            yield "clock", f"{duration(seconds)} later, the worker is idle"


def _row(who: str, text: str, moment: Moment | None, is_bookkeeping: bool) -> Row:
    row = Row(who, text, label=who, moment=moment, is_bookkeeping=is_bookkeeping)
    if who == "crash":
        return row._replace(actor="", kind="fault", label="CRASH")
    return row._replace(actor="", kind="clock") if who == "clock" else row


def _places_holding(job: str, execution: CrashExecution) -> list[str]:
    words = execution.test.words
    holding = [place for place, held in execution.leftovers.items() if job in words.jobs_in(held)]
    return sorted(words.word(place, 60) for place in holding)
