"""Put a finished trial into words, as a `CrashRun`."""

from collections.abc import Callable, Iterator
from functools import partial

from mqlearn.lab._tester.crash.run import CrashRun
from mqlearn.lab._tester.crash.trial import Program, Trial
from mqlearn.lab._tester.machine import events as kinds
from mqlearn.lab._tester.machine.events import Event
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.simulation import simulation
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.story import tell
from mqlearn.lab._tester.words import Words, duration

WORKERS = ("worker-1", "worker-2")


def record(trial: Trial, replay: Callable[[], CrashRun]) -> CrashRun:
    words, two_workers = trial.program.words, trial.machine.exhaustive
    events = [event for n, event in enumerate(trial.events) if n not in trial.unsaid]
    lost = [job for job, count in trial.counts.items() if not count]
    columns = None
    if two_workers:
        events = _without_the_idle_end([event for event in events if event.actor or not event.role])
        columns = tell(events, WORKERS, words)
    return CrashRun(
        crashes=tuple(_where(event, words) for event in trial.crashes),
        counts=trial.counts,
        story=tuple(line for event in events for line in _lines(event, words)),
        problem=trial.problem,
        _error=trial.error,
        _found_in={job: _places_holding(job, trial) for job in lost},
        _leftovers=tuple(words.word(place, 60) for place in trial.leftovers),
        _busy_steps=trial.busy_steps,
        _longest_step=trial.longest_step,
        _plan=tuple(trial.machine.plan.faults),
        _counts_effects="effects" in trial.program.functions,
        _replay=replay,
        _workers=2 if two_workers else 1,
        _columns=columns,
        _has_threads=any(len(event.point.actor) > 1 for event in events if event.point),
        _has_deadlines=bool(trial.machine.clocks_read or trial.machine.world.server.has_deadlines),
    )


def again(program: Program, play: Callable[[World], Trial]) -> CrashRun:
    """Replay a run after its test is over."""
    readers_variables = Memory(program.functions.values())
    with simulation(program.functions.values(), program.schema) as world:
        run = record(play(world), partial(again, program, play))
    if program.forgets:
        readers_variables.restore()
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
            yield who, words.line(what)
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


def _places_holding(job: str, trial: Trial) -> list[str]:
    words = trial.program.words
    holding = [place for place, held in trial.leftovers.items() if job in words.jobs_in(held)]
    return sorted(words.word(place, 60) for place in holding)
