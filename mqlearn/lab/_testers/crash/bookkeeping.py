"""Tell what a library does with a job from its bookkeeping, such as its workers' heartbeats.

A library may send a hundred commands for one job. Few are worth a crash, or a line in a story.
"""

from collections.abc import Hashable, Sequence

from mqlearn.lab._simulator.events import Command, Event
from mqlearn.lab._simulator.footprint import Resources, Shared
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.problems import library_line
from mqlearn.lab._testers.words import Words, is_nothing, without_times


class Bookkeeping:
    """Follows one run. Its two sets hold places in `events`, and only those of library commands."""

    def __init__(self, events: Sequence[Event], world: World, words: Words, downtime: float):
        self.about_no_job: set[int] = set()
        # A crash beside one of these leaves the same behind as a crash beside another command.
        self.not_worth_a_crash: set[int] = set()
        self._events, self._world, self._words, self._downtime = events, world, words, downtime
        self._events_seen = 0
        self._lasting: set[Hashable] = set()  # what a new process would find, after a crash now
        self._holding_jobs: set[Hashable] = set()
        self._empty_polls: set[Hashable] = set()  # since the last change that gave a reply

    def catch_up(self, _: object = None) -> None:
        """Call this after each step, while Redis is still as the step left it."""
        for n in range(self._events_seen, len(self._events)):
            self._sort(n, self._events[n])
        self._events_seen = len(self._events)

    def _sort(self, n: int, event: Event) -> None:
        changed, what = self._lasting_changes(event), event.what
        if not (isinstance(what, Command) and library_line(event)):
            self._holding_jobs |= changed if event.role == "send" else set()
        elif not changed or self._repeats_an_empty_poll(what, changed):
            self.about_no_job.add(n)
            self.not_worth_a_crash.add(n)
        elif event.role == "send" or changed & self._holding_jobs:
            # A job is in the keys that `send` changed, and in any that change along with those.
            self._holding_jobs |= changed
        elif not self._words.jobs_in(what.commands):
            self.about_no_job.add(n)

    def _repeats_an_empty_poll(self, command: Command, changed: Resources) -> bool:
        """Such a poll may well change something, as when it also writes a heartbeat."""
        if not is_nothing(command.reply):
            self._empty_polls.clear()
            return False
        poll = without_times(str(command.commands)), changed
        is_a_repeat = poll in self._empty_polls
        self._empty_polls.add(poll)
        return is_a_repeat

    def _lasting_changes(self, event: Event) -> Resources:
        """Leave out a key that would be gone by the restart, with this change or without it."""
        world, changed = self._world, event.footprint.changes - {Shared.CHANNELS}
        restart = world.epoch + world.now + self._downtime
        lasting = {k for k in changed if not isinstance(k, bytes) or world.server.holds(k, restart)}
        lasted = changed & self._lasting
        self._lasting -= lasted
        self._lasting |= lasting
        return lasted | lasting
