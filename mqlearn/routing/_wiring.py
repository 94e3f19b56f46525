"""Check the routes, and join their nodes up so that they cannot deadlock."""

import difflib
import graphlib
import itertools
from collections.abc import Mapping, Sequence

from mqlearn._support.text import printable
from mqlearn.routing._nodes import KINDS, Call, Node, Shared, Source
from mqlearn.routing._route import RouteError, Step

Routes = Mapping[str, Sequence[Step]]


def wire(routes: Routes, shared: Shared) -> list[Node]:
    _check_targets(routes)
    _check_for_cycles(routes)
    chains = {}
    for name, steps in routes.items():
        chains[name] = [KINDS.get(step.kind, Node)(step, shared) for step in steps]
        for node, following in itertools.pairwise(chains[name]):
            node.next = following
    nodes = [node for chain in chains.values() for node in chain]
    for node in nodes:
        for name in node.step.targets:
            node.targets[name] = next(n for n in chains[name] if not isinstance(n, Source))
        for reader in node.readers():
            reader.channel.writers += node.step.workers
    _loosen_loops(nodes)
    return nodes


def _check_targets(routes: Routes) -> None:
    for name, steps in routes.items():
        if not steps:
            raise RouteError(f"route {name!r}: it has no nodes")
        for target in (target for step in steps for target in step.targets):
            if target not in routes:
                close = difflib.get_close_matches(target, routes, n=1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise RouteError(f"route {name!r}: there is no route named {target!r}{hint}")
            if all(step.kind == "source" for step in routes[target]):
                raise RouteError(f"route {name!r}: {target!r} has no node to take its messages")


def _check_for_cycles(routes: Routes) -> None:
    graph = {name: [t for step in steps for t in step.targets] for name, steps in routes.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        path = printable(" -> ".join(cycle))
        raise RouteError(f"route {cycle[0]!r}: it is in a cycle, {path}") from None


def _loosen_loops(nodes: Sequence[Node]) -> None:
    """Make a channel elastic if waiting to put a reply in it could deadlock.

    Routes have no cycles, but replies can close one. In `.to("a").to("a")`, route a writes replies
    to the second node, which writes requests to a. With both channels full, each would wait for the
    other for ever. So that channel accepts any number of replies, and the first node waits for
    room in it before it sends a request.
    """
    calls = [node for node in nodes if isinstance(node, Call)]

    def outputs(node: Node) -> list[Node]:
        if node.next is not None:
            return [node.next]
        return [n for call in calls if node.step.route in call.targets for n in outputs(call)]

    writes_to = {node: {*node.targets.values(), *outputs(node)} for node in nodes}
    for start in (call.next for call in calls if call.next is not None):
        reached: set[Node] = set()
        frontier = [start]
        while frontier:
            new = writes_to[frontier.pop()] - reached
            reached |= new
            frontier += new
        start.channel.elastic = start in reached
