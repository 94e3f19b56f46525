"""A run with several actors, told with a column for each."""

import html
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from mqlearn._support.text import shorten
from mqlearn.lab._figures.colors import COLORS
from mqlearn.lab._simulator import events as kinds
from mqlearn.lab._simulator.events import Event
from mqlearn.lab._simulator.footprint import LockNumber
from mqlearn.lab._testers.conflict import conflict_in, contested
from mqlearn.lab._testers.moments import Moment, moments_of
from mqlearn.lab._testers.problems import Problem, is_the_programs_own, library_line, source_line
from mqlearn.lab._testers.words import Words, duration

_MOST_ROWS = 40
_PAGE_WIDTH = 96
_LAST_COLUMN = 30  # the least room that it gets, in a narrow terminal
Kind = Literal["step", "fault", "clock", "note", "end"]
TINTS = {"fault": "failed", "clock": "scheduled", "conflict": "dropped", "end": "lost"}


class Row(NamedTuple):
    actor: str  # "" for an event that is no one actor's
    text: str
    kind: Kind = "step"
    mark: int = 0  # 1 and 2 are the steps that conflict
    label: str = ""  # what goes in front of it, in a story with one column
    matters: bool = False  # it is shown even from the middle of a long story
    is_bookkeeping: bool = False  # a library's command, which has no part in what went wrong
    moment: Moment | None = None

    @property
    def marked_text(self) -> str:
        return f"({self.mark}) {self.text}" if self.mark else self.text

    @property
    def tint(self) -> str | None:
        return COLORS.get(TINTS.get("conflict" if self.mark else self.kind, ""))


@dataclass(frozen=True)
class Story:
    actors: tuple[str, ...]
    rows: tuple[Row, ...]
    over: str = ""  # what the two marked steps conflict over
    sources: tuple[str, ...] = ()  # who took each of them, and on which line
    in_one_column: bool = False  # for actors that never overlap; each row then names its own

    @property
    def shown(self) -> list[Row]:
        """The rows, with bookkeeping folded, and without the middle of a long story."""
        rows, most = list(_folded(self.rows)), _MOST_ROWS - 8 * self.in_one_column
        if len(rows) <= most:
            return rows
        shown: list[Row] = []
        gap = Row("", "and so on", "note")
        for n, row in enumerate(rows):
            near_an_end = min(n, len(rows) - 1 - n) < most / 2 - 2
            if near_an_end or row.mark or row.matters or row.kind == "fault":
                shown.append(row)
            elif shown[-1] != gap:
                shown.append(gap)
        return shown

    def as_text(self, width: int | None = None) -> str:
        """With a `width`, the columns close up to fit it, and a long row wraps under itself."""
        rows = self.shown
        if self.in_one_column:
            return "\n".join(f"    {row.label:<8} {row.text}" for row in rows)
        indents, indent = {"": 0}, 0
        for actor in self.actors:
            indents[actor] = indent
            texts = [shorten(actor, 30), *(row.marked_text for row in rows if row.actor == actor)]
            indent += min(max(map(len, texts)) + 3, max(_PAGE_WIDTH // len(self.actors), 33))
        if width and max(indents.values()) > (room := max(width - 4 - _LAST_COLUMN, 0)):
            gaps = max(len(self.actors) - 1, 1)
            indents |= {actor: n * room // gaps for n, actor in enumerate(self.actors)}
        lines = [""]
        for actor in self.actors:
            if lines[-1] and len(lines[-1]) >= indents[actor]:
                lines.append("")  # the heading before it is in the way
            lines[-1] = lines[-1].ljust(indents[actor]) + shorten(actor, 30)
        for row in rows:
            text = row.marked_text if row.actor else f"-- {row.text} --"
            lines.append(" " * indents[row.actor] + text)
        text = "\n".join([*(f"    {line}" for line in lines), *self._conflict_lines()])
        return fitted(text, width) if width else text

    def as_html(self) -> str:
        if self.in_one_column:
            lines = [html.escape(f" {row.label:<8} {row.text}") for row in self.shown]
            tinted = (
                f'<b style="background:{row.tint}40">{line} </b>' if row.tint else line
                for row, line in zip(self.shown, lines, strict=True)
            )
            return "<pre>{}</pre>".format("\n".join(tinted))
        left = "text-align:left;padding:1px 12px"
        heads = "".join(f'<th style="{left}">{html.escape(actor)}</th>' for actor in self.actors)
        lines = [f"<tr>{heads}</tr>"]
        for row in self.shown:
            style = f"{left};font-family:monospace;overflow-wrap:anywhere" + (
                f";background:{row.tint}50" * bool(row.tint)
            )
            text = html.escape(row.marked_text)
            if row.actor:
                cell = f'<td style="{style}">{text}</td>'
                cells = "".join(cell if a == row.actor else "<td></td>" for a in self.actors)
            else:
                cells = f'<td colspan="{len(self.actors)}" style="{style}">{text}</td>'
            lines.append(f"<tr>{cells}</tr>")
        conflict = html.escape("\n".join(self._conflict_lines()))
        # `tex2jax_ignore` keeps "$5 or $6" from being typeset as a formula.
        table = f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'
        return table + (f'<pre style="white-space:pre-wrap">{conflict}</pre>' if conflict else "")

    def _conflict_lines(self) -> list[str]:
        if not self.sources:
            return []
        steps = [f"    ({n}) {source}" for n, source in enumerate(self.sources, 1)]
        return [f"These two steps conflict, over {self.over}:", *steps]


def _folded(rows: Sequence[Row]) -> Iterator[Row]:
    for is_bookkeeping, group in groupby(rows, key=lambda row: row.is_bookkeeping and not row.mark):
        stretch = list(group)
        if is_bookkeeping and len(stretch) > 1:
            actor = stretch[0].actor if len({row.actor for row in stretch}) == 1 else ""
            yield Row(actor, f"({len(stretch)} commands of bookkeeping)", "note")
        else:
            yield from stretch


def fitted(text: str, width: int) -> str:
    """Wrap each line that is too long. An indented one goes on under itself."""
    lines = []
    for line in text.split("\n"):
        indent = " " * (len(line) - len(line.lstrip()))
        later = indent + "  " * bool(indent)
        wrapper = textwrap.TextWrapper(width, subsequent_indent=later, break_on_hyphens=False)
        lines += [line] if len(line) <= width else wrapper.wrap(line)
    return "\n".join(lines)


def tell(
    events: Sequence[Event],
    actors: Sequence[str],
    words: Words,
    blame: bool = True,
    matter: Collection[int] = (),
    bookkeeping: Collection[int] | None = None,
) -> Story:
    """With `blame`, it marks the two steps that conflict.

    `matter` are the places of key events, and `bookkeeping` those of the library commands to fold.
    """
    pair = conflict_in(events) if blame else ()
    if bookkeeping is None:
        bookkeeping = _library_commands_apart_from(pair, events)
    rows: list[Row] = []
    event_of: list[int] = []  # for each row
    waited, expired = 0.0, list[str]()
    for n, event in enumerate(events):
        if isinstance(event.what, kinds.TimePassed) and event.what.why == "nobody can move":
            waited, expired = waited + event.what.seconds, [*expired, *event.what.expired]
            continue
        for row in _rows_for(events, n, words):
            if waited:
                about = duration(float(f"{waited:.2g}"))
                text = f"nobody can move, so about {about} pass{_gone(expired, words)}"
                rows.append(Row("", text, "clock"))
                event_of.append(n - 1)
                waited, expired = 0, []
            mark = pair.index(n) + 1 if n in pair else 0
            rows.append(
                row._replace(mark=mark, matters=n in matter, is_bookkeeping=n in bookkeeping)
            )
            event_of.append(n)
    moments = moments_of(events, words)  # after the rows, which give the ids their numbers
    rows = [row._replace(moment=moments[n]) for row, n in zip(rows, event_of, strict=True)]
    # Each thread's column comes after that of the actor that started it.
    columns = dict.fromkeys([*actors, *(row.actor for row in rows if row.actor)])
    places = {name: place for place, name in enumerate(actors)}
    actors = sorted(columns, key=lambda name: places.get(name, places.get(name.split("/")[0], 99)))
    if not pair:
        return Story(tuple(actors), tuple(rows))
    first, second = (events[n] for n in pair)
    sources = tuple(
        f"{shorten(event.actor, 30)}: {_source(event) or row.text}"
        for event, row in zip((first, second), (row for row in rows if row.mark), strict=True)
    )
    over = contested(first.footprint, second.footprint)
    return Story(tuple(actors), tuple(rows), ", ".join(map(words.word, over[:3])), sources)


def _library_commands_apart_from(pair: Sequence[int], events: Sequence[Event]) -> set[int]:
    """Return those that leave alone what the pair conflicts over. With no pair, the mere looks."""

    def has_a_part(event: Event) -> bool:
        rivals = (contested(event.footprint, events[n].footprint) for n in pair)
        return any(rivals) if pair else bool(event.footprint.changes)

    return {n for n, event in enumerate(events) if library_line(event) and not has_a_part(event)}


def _source(event: Event) -> str:
    return ", by ".join(filter(None, [source_line(event.stack), library_line(event)]))


def _rows_for(events: Sequence[Event], n: int, words: Words) -> Iterator[Row]:
    who = events[n].actor
    match what := events[n].what:
        case kinds.Start(late=0):
            pass
        case kinds.Sync() | kinds.Blocked(kinds.Sync()) if not is_the_programs_own(
            events[n].stack, or_a_judges="/" not in who
        ):
            pass
        case kinds.Sync() | kinds.Blocked(kinds.Sync()) if line := _line_of(events[n]):
            sync: Any = getattr(what, "step", what)
            waits = isinstance(what, kinds.Blocked)
            outcome = "has to wait" if waits else sync.outcome
            text = f"{sync.text}: {line}" + (f" -> {outcome}" if outcome else "")
            yield Row(who, text, "note" if waits else "step")
        case kinds.Blocked(step):
            yield Row(who, f"{words.intent(step)} -> has to wait", "note")
        case kinds.Crash():
            yield Row(who, "CRASH", "fault")
        case kinds.Note(text, is_a_fault):
            yield Row(who, text, "fault" if is_a_fault else "note")
        case kinds.LostReply():
            yield Row(who, "THE REPLY IS LOST", "fault")
        case kinds.Uncommitted():
            yield Row(who, "SQL was never committed, so it is rolled back", "note")
        case kinds.Ended(_, BaseException() as error):
            if not isinstance(error, Problem):  # that is ours, and the summary tells of it
                yield Row(who, f"raises {type(error).__name__}", "fault")
        case kinds.Ended(result):
            if result is not None:
                yield Row(who, f"returns {words.quote(result, 40)}", "note")
        case kinds.TimePassed(seconds, "freeze", expired):
            text = f"FREEZE for {duration(seconds)}{_gone(expired, words)}"
            yield Row(_frozen(events, n), text, "fault")
        case kinds.TimePassed(seconds, why):
            then = "new processes start" if why == "restart" else "the workers are idle"
            if seconds:
                yield Row("", f"{duration(seconds)} later, {then}", "clock")
        case kinds.Handle(finished=True):
            pass
        case kinds.ReadClock() if not is_the_programs_own(events[n].stack):
            pass  # a library looked
        case _:
            yield Row(who, words.line(what))


def without_idle_rounds(events: Sequence[Event], at_once_too: bool = False) -> list[Event]:
    """Leave out a step that changes nothing, if its actor has done the same before a wait."""
    told: list[Event] = []
    words = Words()  # these leave out the times and the ids, which differ in every round
    seen: defaultdict[str, dict[object, int]] = defaultdict(dict)  # by actor, with `clock_jumps`
    for event in events:
        step: Any = getattr(event.what, "step", event.what)
        is_a_look = isinstance(step, kinds.Command | kinds.Listen | kinds.Sync | kinds.Sleep)
        changes = any(not isinstance(thing, LockNumber) for thing in event.footprint.changes)
        if is_a_look and not (changes or isinstance(event.what, kinds.Crash)):
            line = words.line(step), type(event.what)
            clock_jumps = seen[event.actor].get(line)
            if clock_jumps is not None and (at_once_too or clock_jumps < event.clock_jumps):
                continue
            seen[event.actor][line] = event.clock_jumps
        elif not isinstance(event.what, kinds.TimePassed):
            seen[event.actor].clear()
        told.append(event)
    return told


def _line_of(event: Event) -> str:
    """A lock has no name, but the line that uses it says which one it is."""
    quoted = source_line(event.stack).rpartition("` in ")[0]
    return shorten(quoted[1:].rstrip(":"), 32)


def _gone(expired: Sequence[str], words: Words) -> str:
    return f" -> {', '.join(map(words.word, expired[:3]))} expired" if expired else ""


def _frozen(events: Sequence[Event], n: int) -> str:
    """Of the actors that were under way at a freeze, the last to go on is the one that froze."""
    under_way = {event.actor for event in events[:n]}
    under_way -= {e.actor for e in events[:n] if isinstance(e.what, kinds.Ended)} | {""}
    last_did = {event.actor: event.what for event in events[:n]}
    under_way -= {who for who, what in last_did.items() if isinstance(what, kinds.Blocked)}
    going_on = [*dict.fromkeys(e.actor for e in events[n:] if e.actor in under_way)]
    latest = [event.actor for event in events[:n] if event.actor in under_way]
    return (going_on or latest or [""])[-1]
