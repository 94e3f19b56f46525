"""What the runs add up to: a guarantee, and the shortest run that breaks a stronger one."""

import html
from dataclasses import dataclass, field

from mqlearn.lab._figures.chart import COLORS, Chart
from mqlearn.lab._tester.grid import draw_grid
from mqlearn.lab._tester.process import Point
from mqlearn.lab._tester.words import plural

_MOST_LINES = 30
# By whether some run lost a job, and whether some run repeated one.
_VERDICTS = {
    (False, False): ("effectively-once", "every job took effect once, whatever the crash"),
    (True, False): ("at-most-once", "a crash can lose a job, but none is repeated"),
    (False, True): ("at-least-once", "no job is lost, but one can be repeated"),
    (True, True): ("none", "a job can be lost, and a job can be repeated"),
}


@dataclass(frozen=True, repr=False)
class CrashRun:
    """One run: where it crashed, how often each job took effect, and each thing that happened."""

    crashes: tuple[str, ...]
    counts: dict[str, int]
    story: tuple[tuple[str, str], ...]
    problem: str | None
    _error: BaseException | None = field(compare=False)
    _found_in: dict[str, list[str]] = field(compare=False)
    _plan: tuple[Point, ...]
    _counts_effects: bool

    @property
    def lost(self) -> list[str]:
        return [job for job, count in self.counts.items() if count == 0]

    @property
    def duplicated(self) -> list[str]:
        return [job for job, count in self.counts.items() if count > 1]

    @property
    def summary(self) -> str:
        """The run in one line, such as "crashed after RPOP returned order-1; nobody ran it"."""
        if not self.crashes:
            return f"with no crash at all, {self.problem or self._outcome}"
        return f"crashed {', and again '.join(self.crashes)}; {self.problem or self._outcome}"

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

    def _lines(self) -> list[tuple[str, str]]:
        lines = list(self.story)
        if len(lines) > _MOST_LINES:
            crash = max((n for n, (who, _) in enumerate(lines) if who == "crash"), default=0)
            kept = max(_MOST_LINES // 2 if self.problem else _MOST_LINES, crash + 10)
            if len(lines) > kept + 1:
                lines[kept:] = [("", "and so on")]
        for job, places in self._found_in.items():
            where = f"is still in {' and '.join(places)}" if places else "is stored nowhere"
            lines.append(("end", f"{job} {where}"))
        return [(who.upper() if who == "crash" else who, text) for who, text in lines]

    def __repr__(self) -> str:
        lines = [f"    {who:<8} {text}" for who, text in self._lines()]
        return "\n".join([self.summary, *lines])

    def _repr_html_(self) -> str:
        tints = {"CRASH": COLORS["failed"], "clock": COLORS["scheduled"], "end": COLORS["lost"]}
        rows = []
        for who, text in self._lines():
            line = html.escape(f" {who:<8} {text}")
            if who in tints:
                line = f'<b style="background:{tints[who]}40">{line} </b>'
            rows.append(line)
        story = "\n".join(rows)
        return f"<code>{html.escape(self.summary)}</code><pre>{story}</pre>"


@dataclass(frozen=True, repr=False)
class CrashReport:
    """What `crash_test` found. `runs` starts with the one that has no crash."""

    runs: tuple[CrashRun, ...]

    @property
    def guarantee(self) -> str:
        """One of "at-most-once", "at-least-once", "effectively-once" and "none"."""
        return self._verdict[0]

    @property
    def problem(self) -> str | None:
        """Why the test could not be finished, if it could not. The guarantee is then "none"."""
        return self.runs[-1].summary if self.runs[-1].problem else None

    @property
    def shortest_loss(self) -> CrashRun | None:
        """The run with the fewest and earliest crashes in which a job was lost."""
        return next((run for run in self.runs if run.lost), None)

    @property
    def shortest_duplicate(self) -> CrashRun | None:
        """The run with the fewest and earliest crashes in which a job was repeated."""
        return next((run for run in self.runs if run.duplicated), None)

    def plot(self, title: str | None = None) -> Chart:
        """Draw the grid of crash points against what became of each job."""
        return draw_grid(title or self._headline, self.runs)

    @property
    def _verdict(self) -> tuple[str, str]:
        if self.problem:
            return "none", "the test could not be finished"
        return _VERDICTS[bool(self.shortest_loss), bool(self.shortest_duplicate)]

    @property
    def _headline(self) -> str:
        return ": ".join(self._verdict)

    def _tally(self) -> str:
        once, twice = (sum(len(run._plan) == n for run in self.runs) for n in (1, 2))
        return (
            f"Tried {plural(once, 'crash point')}, "
            f"and {plural(twice, 'run')} with a second crash after the restart."
        )

    def _exhibits(self) -> list[tuple[str, CrashRun]]:
        if self.problem:
            return [("It stopped here", self.runs[-1])]
        shortest = {"loses": self.shortest_loss, "repeats": self.shortest_duplicate}
        return [(f"The shortest run that {v} a job", run) for v, run in shortest.items() if run]

    def __repr__(self) -> str:
        head = f"{self._headline}." + ("" if self.problem else f"\n{self._tally()}")
        return "\n\n".join([head, *(f"{title}:\n{run!r}" for title, run in self._exhibits())])

    def _repr_html_(self) -> str:
        guarantee, meaning = self._verdict
        tally = "" if self.problem else f"<br>{self._tally()}"
        parts = [f"<p><b>{guarantee}</b>: {meaning}.{tally}</p>"]
        parts += [f"<div>{title}: {run._repr_html_()}</div>" for title, run in self._exhibits()]
        return "".join(parts)
