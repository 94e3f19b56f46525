"""The fluent builder. A route only describes its nodes; each run builds them afresh."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from mqlearn._support.checks import check_count
from mqlearn._support.text import printable

Function = Callable[[Any], Any]


class RouteError(ValueError):
    """The routes are wired wrongly. It is raised before any message moves."""


@dataclass(frozen=True)
class Step:
    """The description of one node."""

    route: str
    name: str
    kind: str
    argument: Any  # a source's iterable, or a function from a message to its results
    workers: int
    targets: tuple[str, ...]  # the other routes that it sends to


class Route:
    """A named chain of nodes, made by `Router.route`. Each method adds a node to its end.

    With `workers` above 1 a node handles that many messages at once, and they may change order.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._steps: list[Step] = []

    def __repr__(self) -> str:
        return printable(f"<Route {self.name}: {' -> '.join(step.name for step in self._steps)}>")

    def source(self, items: Iterable[Any]) -> Self:
        """Feed the route from an iterable, which may be endless."""
        if self._steps:
            self._refuse("a source must be the first node")
        if not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
            hint = "; did you forget to call it?" if callable(items) else ""
            self._refuse(f"source needs an iterable, not {type(items).__name__}{hint}")
        return self._add("source", "", items)

    def filter(self, keep: Function, *, workers: int = 1) -> Self:
        """Pass on the messages for which `keep(message)` is true, and drop the others."""
        return self._add_function("filter", keep, workers, lambda m: [m] if keep(m) else [])

    def process(self, function: Function, *, workers: int = 1) -> Self:
        """Pass on `function(message)`, whatever it is: None is a message too."""
        return self._add_function("process", function, workers, lambda m: [function(m)])

    def split(self, parts: Function = iter, *, workers: int = 1) -> Self:
        """Pass on each item of `parts(message)`; by default, each item of the message."""
        return self._add_function("split", parts, workers, parts)

    def sink(self, function: Function, *, workers: int = 1) -> Self:
        """End the route with `function(message)`. A request goes back to its caller as it is."""

        def step(message: Any) -> list[Any]:
            function(message)
            return [message]

        return self._add_function("sink", function, workers, step)

    def wire_tap(self, route: str) -> Self:
        """Send a deep copy of each message to another route, and pass on the original."""
        return self._add("wire_tap", route, lambda m: [copy.deepcopy(m)], targets=(route,))

    def to(self, route: str) -> Self:
        """Send each message through another route, and pass on what comes out of it."""
        return self._add("to", route, lambda m: [route], targets=(route,))

    def choice(self, routes: Mapping[str, Function], *, otherwise: str | None = None) -> Self:
        """Send each message through the first of `routes` whose test it passes, as `to` does.

        A message that passes none goes to `otherwise`, or without one, straight on.
        """
        if not isinstance(routes, Mapping) or not routes:
            self._refuse('choice needs a dict of routes and tests, such as {"big": is_big}')
        tests = dict(routes)
        for test in tests.values():
            self._require_function("choice", test)

        def choose(message: Any) -> list[str | None]:
            for route, test in tests.items():
                if test(message):
                    return [route]
            return [otherwise]

        targets = tuple(tests)
        if otherwise is not None and otherwise not in targets:
            targets += (otherwise,)
        return self._add("choice", "", choose, targets=targets)

    def _add_function(self, kind: str, function: Function, workers: int, step: Function) -> Self:
        self._require_function(kind, function)
        try:
            workers = check_count("workers", workers)
        except ValueError as error:
            self._refuse(str(error))
        label = str(getattr(function, "__name__", ""))
        anonymous = function is iter or label == "<lambda>"
        return self._add(kind, "" if anonymous else label, step, workers)

    def _add(
        self, kind: str, label: str, argument: Any, workers: int = 1, targets: tuple[str, ...] = ()
    ) -> Self:
        if self._steps and self._steps[-1].kind == "sink":
            self._refuse(f"{kind} comes after a sink, which ends the route")
        for target in targets:
            if not isinstance(target, str):
                self._refuse(f"{kind} needs the name of a route, not {target!r}")
        name = f"{kind}({label})" if label else kind
        namesakes = [step for step in self._steps if step.name.partition(" #")[0] == name]
        if namesakes:
            name += f" #{len(namesakes) + 1}"
        self._steps.append(Step(self.name, name, kind, argument, workers, targets))
        return self

    def _require_function(self, kind: str, function: object) -> None:
        if not callable(function):
            self._refuse(f"{kind} needs a function, not {function!r}")
        if inspect.iscoroutinefunction(function):
            self._refuse(f"{kind} runs in a thread, and cannot await an async function")

    def _refuse(self, reason: str) -> NoReturn:
        raise RouteError(f"route {self.name!r}: {reason}")
