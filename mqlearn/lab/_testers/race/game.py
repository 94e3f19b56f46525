"""A widget in which the learner plays the scheduler.

No actor waits between clicks: each click runs the race again, from the start up to the latest move.
"""

import copy
import html
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import ipywidgets

from mqlearn._support.text import shorten
from mqlearn.lab._figures.colors import COLORS
from mqlearn.lab._figures.keys import read_key
from mqlearn.lab._simulator.events import Command, Event, Fault, Sleep
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.race.execution import RaceExecution
from mqlearn.lab._testers.race.moves import CRASHES, FREEZE_MOVE, LOSES_THE_REPLY, starts
from mqlearn.lab._testers.race.replay import Replayer
from mqlearn.lab._testers.race.report import RaceRun
from mqlearn.lab._testers.words import Words, duration

_PLACES_SHOWN = 12
_ROWS_SHOWN = 6
_STARTS_LATE = " starts late"


@dataclass
class _Position:
    next_steps: dict[str, str] = field(default_factory=dict)  # by actor
    allowed: set[str] = field(default_factory=set)
    stored: dict[str, str] = field(default_factory=dict)
    late_starts: dict[str, str] = field(default_factory=dict)  # the move behind each such button
    over: bool = True


class Game(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, replayer: Replayer, faults: Collection[Fault]) -> None:
        self.order: list[str] = []
        self.run: RaceRun
        self._replayer, self._faults = replayer, faults
        self._stored: dict[str, str] | None = None
        self._words = Words(number_ids=True)  # one for the whole game, so an id keeps its number
        self._require_working_actors()
        self._endings = [""] + [CRASHES] * ("crash" in faults)
        self._endings += [LOSES_THE_REPLY] * ("lost-reply" in faults) + [_STARTS_LATE]
        self.buttons: dict[str, ipywidgets.Button] = {}
        self._next_steps: dict[str, ipywidgets.HTML] = {}
        self._position = _Position()
        controls = [ipywidgets.Button(description=words) for words in ("Undo", "Start again")]
        controls[0].on_click(lambda _: self._show(self.order[:-1]))
        controls[1].on_click(lambda _: self._show([]))
        self._about_the_freeze, rows = ipywidgets.HTML(), []
        if "freeze" in faults:
            rows.append([self._button(FREEZE_MOVE, ""), self._about_the_freeze])
        self.board = ipywidgets.HTML()
        super().__init__([*map(ipywidgets.HBox, [*rows, controls]), self.board])
        self._show([])

    def _require_working_actors(self) -> None:
        """An actor that raises whoever goes first has a mistake in it, and no race."""
        names = list(self._replayer.race.actors)
        runs = [self._replayer.after([], partial(_finish_from, name=name)) for name in names]
        errors = {repr(run._error) for run in runs}
        if len(errors) == 1 and (error := runs[0]._error) and runs[0].failure:
            raise error

    def _add_a_row(self, name: str) -> None:
        buttons = [self._button(name + ending, ending or " moves") for ending in self._endings]
        place, self._next_steps[name] = len(self._next_steps), ipywidgets.HTML()
        rows = list(self.children)  # type: ignore[has-type]
        rows.insert(place, ipywidgets.HBox([*buttons, self._next_steps[name]]))
        self.children = rows

    def __repr__(self) -> str:
        return "<Game: run this cell in JupyterLab to play the scheduler>"

    def _button(self, move: str, verb: str) -> ipywidgets.Button:
        is_a_step = verb == " moves"
        button = self.buttons[move] = ipywidgets.Button(
            description=move + verb if is_a_step else move,
            button_style="primary" if is_a_step else "warning",
            layout={"width": "auto", "min_width": "9em", "flex": "none"},
        )
        button.on_click(lambda _: self._make(move))
        return button

    def _make(self, move: str) -> None:
        if not self.buttons[move].disabled:  # clicks can arrive faster than buttons are greyed out
            self._show([*self.order, self._position.late_starts.get(move, move)])

    def _show(self, order: list[str]) -> None:
        position = self._position = _Position()
        timing = {"may_freeze": "freeze" in self._faults, "slow_subscriptions": True}
        look = partial(self._look, order=order, position=position)
        self.run = self._replayer.after(order, look, self._words, **timing)
        if not position.over:
            self._win_if_all_are_stuck(order, timing)
        self.order = order
        for name in [name for name in position.next_steps if name not in self._next_steps]:
            self._add_a_row(name)
        for move, button in self.buttons.items():
            button.disabled = move not in position.allowed
            if move.endswith(_STARTS_LATE):
                button.layout.display = "none" if button.disabled else None
        for name, label in self._next_steps.items():
            label.value = f"<code>{html.escape(position.next_steps.get(name, ''))}</code>"
        self._about_the_freeze.value = (
            f"{duration(self._replayer.race.downtime)} pass. Each stays frozen until you move it."
            if FREEZE_MOVE in position.allowed or position.over
            else "A game has only one fault."
        )
        keys = _keys_as_html(position.stored, before=self._stored if order else None)
        self._stored = position.stored
        self.board.value = (
            f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.5">'
            f"{self._status(position)}{keys}{self.run._story.as_html() if order else ''}</div>"
        )

    def _win_if_all_are_stuck(self, order: list[str], timing: dict[str, bool]) -> None:
        """A loop that polls can always move, so see whether it would ever get anywhere."""
        changes: list[Event] = []

        def play_on(execution: RaceExecution) -> None:
            earlier = len(execution.scheduler.events)
            execution.finish()
            changes[:] = [e for e in execution.scheduler.events[earlier:] if e.footprint.changes]

        facts = self._replayer.facts
        self._replayer.facts = copy.deepcopy(facts)  # the player's own moves stay as they are
        run = self._replayer.after(order, play_on, self._words, **timing)
        self._replayer.facts = facts
        if "in vain" in (run.failure or "") and not changes:
            self.run, self._position.allowed = replace(run, order=tuple(order)), set()
            self._position.over = True

    def _look(self, execution: RaceExecution, order: list[str], position: _Position) -> None:
        """Note what the player can do now. If that is nothing, have the run judged."""
        scheduler = execution.scheduler
        movable = scheduler.movable()
        fault_left = not any(m.endswith((CRASHES, LOSES_THE_REPLY, FREEZE_MOVE)) for m in order)
        for name, thread in execution.actors.items():
            position.next_steps[name] = "has crashed" if thread.process.crashed else "has finished"
        for actor in sorted(scheduler.paused.values(), key=lambda actor: actor.id):
            name, step, can_move = actor.name, actor.next_step.what, actor.id in movable
            intent = self._words.intent(step)  # type: ignore[arg-type]
            position.next_steps[name] = f"{'next' if can_move else 'waits'}: {intent}"
            position.allowed |= {name} if can_move else set()
            if fault_left and movable:
                position.allowed |= {name + CRASHES, FREEZE_MOVE}
                if can_move and isinstance(step, Command):
                    position.allowed.add(name + LOSES_THE_REPLY)
            others = [other for other in scheduler.paused.values() if other is not actor]
            sleeps = [o.due() for o in others if o.wait and isinstance(o.next_step.what, Sleep)]
            is_new = name in execution.actors and not any(move.startswith(name) for move in order)
            if is_new and sleeps and all(other.wait for other in others):
                late = min(sleeps) - execution.began
                position.late_starts[name + _STARTS_LATE] = starts(name, late)
        position.allowed |= position.late_starts.keys()
        world = scheduler.world
        position.stored = world.run_step(None, partial(_stored_in, world, self._words))
        position.over = not movable
        if position.over:
            execution.finish()
        else:
            execution.note_what_happened()

    def _status(self, position: _Position) -> str:
        failure, state = self.run.failure, "blocked"
        if self.run.problem:
            words = f"The game cannot go on: {self.run.problem}."
        elif isinstance(self.run._error, NameError):
            words = f"That is a mistake in the code, and no race: {failure}."
        elif failure:
            words, state = f"You win: {failure}. Your order: {list(self.run.order)}", "done"
        elif position.over:
            words, state = "The program held. Undo a move, or start again.", "running"
        else:
            words = "Choose who moves next. You win if you break the program."
        style = f"border-left:4px solid {COLORS[state]};padding:2px 8px;margin:6px 0"
        return f'<div role="status" style="{style}">{html.escape(words)}</div>'


def _finish_from(execution: RaceExecution, name: str) -> None:
    execution.scheduler.plan.last = execution.actors[name].id
    execution.finish()


def _stored_in(world: World, words: Words) -> dict[str, str]:
    stored = {}
    for key in sorted(world.r.keys("*"))[:_PLACES_SHOWN]:
        _, items = read_key(world.r, key)
        left = world.r.ttl(key)
        expiry = f" (expires in {left:,} s)" if left >= 0 else ""
        stored[key] = ", ".join(words.word(item, 40) for item in items) + expiry
    try:
        for name, rows in (world.disk.tables() if world.disk else {}).items():
            stored[f"table {name}"] = shorten(", ".join(map(str, rows[:_ROWS_SHOWN])), 200)
    except sqlite3.OperationalError:
        stored["the database"] = "is locked"
    return stored


def _keys_as_html(stored: dict[str, str], before: dict[str, str] | None) -> str:
    """What the last click changed is tinted, and a key that it removed is shown as gone."""
    gone = {key: "(gone)" for key in before or {} if key not in stored}
    chips = []
    for key, value in sorted((stored | gone).items()):
        changed = before is not None and before.get(key) != value
        tint = f"background:{COLORS['ready']}50;" if changed else ""
        chips.append(
            f'<span style="{tint}border:1px solid #999;border-radius:4px;padding:2px 8px;'
            f'margin:2px;display:inline-block"><b>{html.escape(shorten(key, 40))}</b> '
            f"{html.escape(value)}</span>"
        )
    caption = "Stored now, with the last change in amber: " if chips else "Redis is empty."
    return f"<div>{caption}{''.join(chips)}</div>"
