"""Tell one run of a scene briefly, in terms of the learner's own functions."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

import mqlearn
from mqlearn._support.catalog import stages
from mqlearn._support.frames import is_own
from mqlearn.lab._simulator.events import CallStack, Command, Event, Listen, ReadClock, Sleep, Step
from mqlearn.lab._simulator.server import sha1_of
from mqlearn.lab._testers.story import Story, tell, without_idle_rounds
from mqlearn.lab._testers.words import Words, leaves, shorten
from mqlearn_chapters.project.judge.causes import ORDER, acks

_MOST_THAT_MATTER = 12
_A_MOMENT = re.compile(r"about (0\.0[0-4]|\S+e-)")
_OUR_QUEUES = (
    *(os.path.join(*mqlearn.__path__, folder, "") for folder in ("basic", "reliable")),
    *(str(stage.model_file) for stage in stages()),
)


def is_borrowed(events: Sequence[Event]) -> bool:
    """Say whether one of our own queues sent a command, however it was wrapped or renamed."""
    files = {code.co_filename for event in events for code in event.stack.codes}
    return any(file.startswith(_OUR_QUEUES) for file in files)


def scripts_sent(events: Sequence[Event], scripts: Mapping[str, str]) -> list[str]:
    """A command gives a script's text, or the hash under which `scripts` has it."""
    steps = (event.what for event in events if isinstance(event.what, Command))
    sent = dict.fromkeys(step.commands[0][1] for step in steps if _is_a_script(step))
    return [scripts.get(text, text) for text in sent]


def story_of(events: Sequence[Event], raced: bool, about: str) -> Story | None:
    """However long it is, it shows the runs and acks of the first orders that `about` names."""
    if not any(isinstance(event.what, Command) for event in events):
        return None
    names = _script_names()
    # A wait shows as the time that passes.
    events = [e for e in events if not isinstance(e.what, Sleep | ReadClock) and e.what != Listen()]
    told = [_from_where_it_is_named(event, names) for event in without_idle_rounds(events, True)]
    actors = [*dict.fromkeys(event.actor for event in told if event.actor)]
    actors.sort(key=lambda name: "client" not in name)  # a job's journey starts on the left
    orders = ORDER.findall(about)[:2]
    matter = [n for n, event in enumerate(told) if getattr(event.what, "job", "") in orders]
    matter += [n for order, n in acks(told) if order in orders]
    story = tell(told, actors, _QueueWords(told, names), raced, sorted(matter)[-_MOST_THAT_MATTER:])
    # Here time also passes because a scene says so.
    rows = (row._replace(text=row.text.removeprefix("nobody can move, so ")) for row in story.rows)
    return replace(story, rows=tuple(row for row in rows if not _A_MOMENT.match(row.text)))


def _is_a_script(step: Step) -> bool:
    return isinstance(step, Command) and step.commands[0][0].startswith("EVAL")


def _script_names() -> dict[str, str]:
    """Map the text and the SHA-1 of each script to the learner's variable that holds it."""
    names = {}
    for name, value in vars(sys.modules["myqueue"]).items():
        if isinstance(value, str):
            names[value] = names[sha1_of(value)] = name
    return names


def _from_where_it_is_named(event: Event, script_names: Mapping[str, str]) -> Event:
    """Blame the line that names a script, and not a helper that runs every script."""
    if isinstance(event.what, Command) and _is_a_script(event.what):
        name = script_names.get(event.what.commands[0][1])
        codes, offsets = event.stack
        for depth, code in enumerate(codes):
            if name in code.co_names and is_own(code.co_filename):
                return event._replace(stack=CallStack(codes[depth:], offsets[depth:]))
    return event


class _QueueWords(Words):
    """A script's arguments say little, so give its name, and the keys that it changed."""

    def __init__(self, events: Sequence[Event], script_names: Mapping[str, str]) -> None:
        super().__init__(number_ids=True)
        self._event_of = {id(event.what): event for event in events}
        self._script_names = script_names

    def jobs_taken(self, event: Event) -> list[str]:
        return ORDER.findall(" ".join(leaves(getattr(event.what, "reply", None))))

    def intent(self, step: Step, width: int = 100) -> str:
        event = self._event_of.get(id(step))
        if not (event and isinstance(step, Command) and _is_a_script(step)):
            return super().intent(step, width)
        keys = sorted(key for key in event.footprint.changes if isinstance(key, bytes))
        changed = ", ".join(self.word(key.decode(errors="replace")) for key in keys) or "nothing"
        return shorten(f"{self._name_of(step.commands[0], event)} changes {changed}", 100)

    def line(self, step: Step, width: int = 100) -> str:
        return super().line(step, width).removesuffix(" -> nothing" if _is_a_script(step) else "")

    def _name_of(self, words: list[str], event: Event) -> str:
        if name := self._script_names.get(words[1]):
            return f"script {name}"
        caller = next((code.co_name for code in event.stack.codes if is_own(code.co_filename)), "")
        return f"script in {caller}" if caller else "script"

    def word(self, word: str, width: int = 28) -> str:
        """Of a long message, keep the part that names the order."""
        at = word.find("order-")
        if at < 0 or len(word) <= width or width > 28:
            return super().word(word, width)
        order = word[at:].split('"')[0].split("\\")[0]
        return f"…{shorten(order, 12)}…"
