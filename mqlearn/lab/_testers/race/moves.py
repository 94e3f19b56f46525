"""An order in words, such as ["till", "office", "till crashes"]: write it down, and follow it."""

import re
from collections.abc import Iterable, Sequence

from mqlearn.lab._simulator.events import Command, Crash, Fault, LostReply, ReadClock, Start
from mqlearn.lab._testers.problems import Problem
from mqlearn.lab._testers.race.execution import RaceExecution, Timing

FREEZE_MOVE = "freeze"
CRASHES, MOVES_AND_CRASHES, LOSES_THE_REPLY = " crashes", " moves and crashes", " loses the reply"
WAITS_FOR_THE_REPLY = " waits for the reply"
_AFTER_THE_STEP: dict[str, Fault] = {MOVES_AND_CRASHES: "crash", LOSES_THE_REPLY: "lost-reply"}
_AFTER_THE_NAME = re.compile(
    rf"((?:/\d+)*(?: subscribes)?)(|{CRASHES}|{MOVES_AND_CRASHES}|{LOSES_THE_REPLY}"
    rf"|{WAITS_FOR_THE_REPLY}| starts(?: after (\d+(?:\.\d+)?) s)?)"
)


def read_move(move: str, names: Iterable[str]) -> tuple[str, str, float | None] | None:
    """Return who makes a move, the words after that name, and how late a start it is."""
    for name in sorted(names, key=len, reverse=True):
        if move.startswith(name) and (rest := _AFTER_THE_NAME.fullmatch(move, len(name))):
            late = float(rest[3] or 0) if rest[2].startswith(" starts") else None
            return name + rest[1], rest[2], late
    return ("", move, None) if move == FREEZE_MOVE else None


def starts(name: str, late: float) -> str:
    return f"{name} starts" + (f" after {late:f}".rstrip("0").rstrip(".") + " s" if late else "")


def timing_of(order: Sequence[str], names: Iterable[str]) -> Timing:
    moves = list(filter(None, (read_move(move, names) for move in order)))
    return Timing(
        late=tuple((name, late) for name, _, late in moves if late is not None),
        slow_subscriptions=any(name.endswith(" subscribes") for name, _, _ in moves),
        may_freeze=FREEZE_MOVE in order,
    )


def order_of(execution: RaceExecution) -> tuple[str, ...]:
    froze = any(actor is None for actor, _ in execution.moves)
    order: list[str] = []
    scheduler, told, waiting = execution.scheduler, 0, None
    for number, (actor, until) in enumerate(execution.moves):
        happened, told = [event.what for event in execution.events[told:until]], until
        first = happened[0] if happened else None
        if actor is None:
            order.append(FREEZE_MOVE)
        elif actor is waiting:  # nobody moved while its reply was on the way
            order[-1] = actor.name
        elif number in scheduler.moves_with_a_slow_reply:
            order.append(actor.name + WAITS_FOR_THE_REPLY)
        elif any(isinstance(what, LostReply) for what in happened):
            order.append(actor.name + LOSES_THE_REPLY)
        elif any(isinstance(what, Crash) and what.side == "after" for what in happened):
            order.append(actor.name + MOVES_AND_CRASHES)
        elif isinstance(first, Start) and actor is actor.process.main:
            order.append(starts(actor.name, first.late))
        elif froze or not isinstance(first, ReadClock):
            order.append(actor.name)
        waiting = actor if number in scheduler.moves_with_a_slow_reply else None
        if (crashed := scheduler.crashed_before_a_step) and crashed[1] == number + 1:
            order.append(crashed[0].name + CRASHES)
    if (crashed := scheduler.crashed_before_a_step) and not crashed[1]:
        order.insert(0, crashed[0].name + CRASHES)
    return tuple(order)


def follow(execution: RaceExecution, order: Iterable[str]) -> None:
    """Begin `execution`, and make the moves. One that cannot be made is a problem."""
    execution.begin()
    scheduler = execution.scheduler
    scheduler.run(until=lambda: True)  # each actor goes up to its first step
    for number, move in enumerate(order, 1):
        name, ending, _ = read_move(move, execution.actors) or ("", "", None)
        if ending == FREEZE_MOVE:
            scheduler.freeze()
            continue
        refusal = f"move {number} is {move!r}, but {name}"
        actor = next((a for a in scheduler.paused.values() if a.name == name), None)
        if actor is None:
            crashed = name in execution.actors and execution.actors[name].process.crashed
            raise Problem(f"{refusal} has {'crashed' if crashed else 'finished'} by then")
        if ending == CRASHES:
            scheduler.crash(actor)
            continue
        if actor.id not in scheduler.movable() and not (actor.wait and actor.wait.polling):
            raise Problem(f"{refusal} is waiting then, and cannot move")
        step, point = actor.next_step.what, actor.next_step.point
        if ending == LOSES_THE_REPLY and not isinstance(step, Command):
            raise Problem(f"{refusal} sends no Redis command then")
        if ending in _AFTER_THE_STEP and point:
            scheduler.faults[point._replace(side="after")] = _AFTER_THE_STEP[ending]
        scheduler.slow_replies = ending == WAITS_FOR_THE_REPLY
        scheduler.move(actor)
        scheduler.slow_replies = False
