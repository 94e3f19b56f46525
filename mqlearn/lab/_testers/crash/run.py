"""The record of one run, and how it is told."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from mqlearn._support.text import shorten
from mqlearn.lab._simulator.events import Point
from mqlearn.lab._testers.moments import keeping_contents
from mqlearn.lab._testers.stepper import stepper
from mqlearn.lab._testers.story import Row, Story
from mqlearn.lab._testers.words import duration

if TYPE_CHECKING:
    from mqlearn.lab._figures.chart import Chart


@dataclass(frozen=True, repr=False)
class CrashRun:
    """One run: where it crashed, how often each job took effect, and each thing that happened."""

    crashes: tuple[str, ...]
    counts: dict[str, int]
    story: tuple[tuple[str, str], ...]
    problem: str | None
    _error: BaseException | None = field(compare=False)
    _found_in: dict[str, list[str]] = field(compare=False)
    _leftovers: tuple[str, ...] = field(compare=False)  # what holds anything, after a loss
    _calls_with_work: int
    _longest_step: float
    _plan: tuple[Point, ...]
    _counts_effects: bool
    _replay: Callable[[], "CrashRun"] = field(compare=False)
    _workers: int
    _columns: Story | None  # how a run with two workers is told
    _rows: tuple[Row, ...] = field(compare=False)  # one for each line of `story`
    _has_threads: bool
    _has_deadlines: bool
    _cut_short: bool = False  # not a run at all: it only says why the search ended
    _downtime_too_short: float | None = None  # the `downtime`, if a longer one loses nothing

    @property
    def lost(self) -> list[str]:
        return [job for job, count in self.counts.items() if count == 0]

    @property
    def duplicated(self) -> list[str]:
        return [job for job, count in self.counts.items() if count > 1]

    @property
    def summary(self) -> str:
        """The run in one line, such as "crashed after RPOP returned order-1; nobody ran it"."""
        ending = self.problem or self._outcome
        if self._downtime_too_short is not None:
            ending += (
                f", but only because a lease or a delay outlasts `downtime`, which is "
                f"{duration(self._downtime_too_short)}: raise that"
            )
        if self._workers == 2 and not self.crashes:
            return f"with two workers{'' if self._cut_short else ' and no crash'}, {ending}"
        if not self.crashes:
            return f"with no crash at all, {ending}"
        who = "one of two workers " if self._workers == 2 else ""
        return f"{who}crashed {', and again '.join(self.crashes)}; {ending}"

    def plot(self, title: str | None = None) -> "Chart":
        """Draw the run, with a lane for each worker, or for each function of a lone worker."""
        from mqlearn.lab._testers.picture import draw_story

        return draw_story(title or shorten(self.summary, 150), self._story)

    def plot_keys(self, title: str = "What is in Redis, step by step") -> "Chart":
        """Draw which keys exist after each step that changes one, apart from bookkeeping."""
        from mqlearn.lab._testers.crash.keys_picture import draw_keys

        with keeping_contents():
            return draw_keys(title, self.replay()._story.rows)

    def slider(self) -> Any:
        """Return a widget that steps through the run, and shows what is stored at each step."""
        with keeping_contents():
            return stepper(self.replay()._story)

    def replay(self) -> "CrashRun":
        """Run it once more, with the same crashes and in the same order, and return that run."""
        return self._replay()

    @property
    def _outcome(self) -> str:
        failed = self.lost + self.duplicated
        verb = "took effect" if self._counts_effects else "ran"
        phrases = []
        for job in failed:
            just_named = len(failed) == 1 and self.crashes and self.crashes[-1].endswith(f" {job}")
            name, count = "it" if just_named else job, self.counts[job]
            if count:
                phrases.append(f"{name} {verb} {'twice' if count == 2 else f'{count} times'}")
            elif self._counts_effects:
                phrases.append(f"{name} never took effect")
            else:
                phrases.append(f"nobody ran {name}")
        return ", and ".join(phrases) or f"every job {verb} once"

    def _whereabouts(self) -> list[str]:
        return [
            f"{job} is still in {' and '.join(places)}" if places else f"{job} is stored nowhere"
            for job, places in self._found_in.items()
        ]

    @property
    def _story(self) -> Story:
        ends = [Row("", text, "end", label="end") for text in self._whereabouts()]
        if self._columns:
            return replace(self._columns, rows=(*self._columns.rows, *ends))
        actors = tuple(dict.fromkeys(row.actor for row in self._rows if row.actor))
        return Story(actors or ("step",), (*self._rows, *ends), in_one_column=True)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self._story.as_text()}".rstrip()

    def _repr_html_(self) -> str:
        return f"<code>{html.escape(self.summary)}</code>{self._story.as_html()}"
