"""What a queue, pool or router needs from its `trace=`. `mqlearn.lab.Trace` provides it."""

from collections.abc import Hashable
from typing import Protocol


class Recorder(Protocol):
    def record(
        self, event: str, job: Hashable, *, worker: str | None = None, queue: str | None = None
    ) -> None: ...
