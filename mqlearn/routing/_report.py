"""What a router tells you about a run."""

from dataclasses import dataclass
from typing import Any

from mqlearn._support.text import printable


@dataclass(frozen=True)
class NodeError:
    """One message that one node failed on. `message` is None if it was a source that raised."""

    route: str
    node: str
    message: Any
    exception: BaseException


@dataclass(frozen=True)
class NodeCount:
    """One node, and the messages that went in and came out, even if only to be discarded."""

    route: str
    node: str
    kind: str
    workers: int
    targets: tuple[str, ...]
    received: int = 0
    sent: int = 0
    failed: int = 0


@dataclass(frozen=True, repr=False)
class Report:
    """Every node in the order it was added, and every error in the order it happened."""

    nodes: list[NodeCount]
    errors: list[NodeError]

    def __repr__(self) -> str:
        rows: list[tuple[str, str, object, object, object]] = [
            ("route", "node", "in", "out", "errors"),
            *(
                (printable(n.route), printable(n.node), n.received, n.sent, n.failed)
                for n in self.nodes
            ),
        ]
        route_width, node_width = (max(len(str(row[i])) for row in rows) for i in (0, 1))
        return "\n".join(
            f"{route:{route_width}}  {node:{node_width}} {received:>7} {sent:>7} {failed:>7}"
            for route, node, received, sent, failed in rows
        )
