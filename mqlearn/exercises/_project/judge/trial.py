"""Play the scenes of a stage until one goes wrong, and find the smallest run in which it does."""

import gc
import importlib
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from mqlearn._support.lua_errors import advice_on
from mqlearn._support.queue_file import Source, explain, where
from mqlearn.exercises._project.finding import Finding
from mqlearn.exercises._project.judge.output import Output
from mqlearn.exercises._project.judge.promise import Promise
from mqlearn.exercises._project.judge.shop import Shop
from mqlearn.exercises._project.judge.telling import is_borrowed, scripts_sent, story_of
from mqlearn.exercises._project.judge.trouble import Broken, NotAttempted
from mqlearn.exercises._stages import Stage
from mqlearn.exercises._verdict import FAILED, NOT_ATTEMPTED, PASSED
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.programs.process import Runaway
from mqlearn.lab._tester.programs.scheduler import Scheduler
from mqlearn.lab._tester.search import NotRepeatable, Route, Search

# Limits are counted in work and not in seconds, so that a busy machine reaches the same verdict.
_MOST_TURNS_IN_A_RACE = 120_000
_RUNS_TO_SHORTEN_A_FAILURE = 40


@dataclass
class Run:
    points: list[bool]
    route: Route | None
    finding: Finding | None  # None if all went well


Play = Callable[[Route | None, int | None], Run]


class Trial:
    """One queue, tried on one stage."""

    def __init__(self, stage: Stage, source: Source, world: World, output: Output) -> None:
        self._stage, self._source, self._world, self._output = stage, source, world, output
        self._runs = 0
        self._borrowed = self._left_orders_untried = False

    def judge(self) -> Finding:
        try:
            self._source.code  # noqa: B018 (compiles it)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return Finding(FAILED, explain(error, "Reading the file"))
        scenes = importlib.import_module(f"mqlearn.exercises._project.promises.{self._stage.stem}")
        promises = [value for value in vars(scenes).values() if isinstance(value, Promise)]
        for held, promise in enumerate(promises):
            if finding := self._first_failure(promise):
                so_far = f"\nYou have got through {held} of this stage's {len(promises)} tests."
                return replace(finding, message=finding.message + so_far) if held else finding
        message = f"Every promise held, in {self._runs:,} runs."
        if self._left_orders_untried:
            message += (
                " One race has too many orders to try them all, so those with the fewest switches "
                "were tried. Fewer commands, or longer waits, would let it finish."
            )
        return Finding(PASSED, message, borrowed=self._borrowed)

    def _first_failure(self, promise: Promise) -> Finding | None:
        for case in [(case,) for case in promise.cases] or [()]:
            for run in self._runs_of(promise, case):
                if run.finding:
                    return run.finding
        return None

    def _runs_of(self, promise: Promise, case: tuple[object, ...]) -> Iterator[Run]:
        def play(route: Route | None, point: int | None) -> Run:
            return self._play(promise, case, route, point)

        if promise.how == "in every order":
            yield from self._every_order(play)
            return
        yield (whole := play(None, None))
        for point, changed in enumerate(whole.points[:-1]):
            if changed or promise.how == "after every step":
                yield play(None, point)

    def _every_order(self, play: Play) -> Iterator[Run]:
        began = Scheduler.turns
        for run in self._search(play):
            if run:
                yield self._shortest(run, play) if run.finding else run
            if Scheduler.turns - began > _MOST_TURNS_IN_A_RACE:
                self._left_orders_untried = True
                return

    def _shortest(self, failed: Run, play: Play) -> Run:
        """The search skips look-alike orders, and one of those may tell the story more simply."""
        assert failed.route
        simpler = self._search(play, failed.route.switches)
        runs = [failed, *filter(None, islice(simpler, _RUNS_TO_SHORTEN_A_FAILURE))]
        return min((r for r in runs if r.finding), key=lambda r: r.route.switches if r.route else 0)

    def _search(self, play: Play, fewer_switches_than: int | None = None) -> Iterator[Run | None]:
        def play_route(route: Route) -> Run | None:
            try:
                return play(route, None)
            except NotRepeatable:  # the queue depends on something that we cannot make repeat
                self._left_orders_untried = True
                return None

        search = Search({}, fewer_switches_than=fewer_switches_than)
        search.names_may_vary = True
        return search.runs(play_route)

    def _play(
        self, promise: Promise, case: tuple[object, ...], route: Route | None, point: int | None
    ) -> Run:
        gc.collect()  # now, and not at some moment of its own in the run
        gc.freeze()  # what is left need not be looked through again
        self._output.clear()
        finding = None
        with Scheduler(self._world) as scheduler:
            shop = Shop(self._source, scheduler, route, point)
            try:
                promise.scene(shop, *case)
                shop.close()
            except NotAttempted as error:
                finding = Finding(NOT_ATTEMPTED, f"This stage adds {self._stage.adds}. {error}")
            except Broken as error:
                finding = self._failure(promise, str(error).strip(), shop)
            except Runaway as error:
                what, stack = (*error.args, traceback.extract_tb(error.__traceback__))[:2]
                finding = self._failure(
                    promise, f"Your code was stopped: {what}.{where(stack)}", shop
                )
        self._runs += 1
        self._borrowed = self._borrowed or is_borrowed(scheduler.events)
        return Run(shop.points, route, finding)

    def _failure(self, promise: Promise, what: str, shop: Shop) -> Finding:
        scripts = scripts_sent(shop.scheduler.events, self._world.server.scripts)
        what = "\n".join([what, *advice_on(scripts, what)])
        message = f"This promise broke: {promise.words}\n{what}{self._output.last_lines()}"
        story = story_of(shop.scheduler.events[shop.story_begins :], shop.raced)
        return Finding(FAILED, message, promise.words, story)
