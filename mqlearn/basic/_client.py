"""The side that asks for work."""

import uuid
from typing import Any

from mqlearn._support.events import Recorder
from mqlearn.basic._broker import Broker
from mqlearn.basic._message import Job, check_task_name, encode


class Client:
    """Sends jobs through `broker`, and reports each to `trace` if there is one."""

    def __init__(self, broker: Broker, *, trace: Recorder | None = None) -> None:
        if not hasattr(broker, "send"):
            raise TypeError("a Client takes a broker: write Client(Broker(r))")
        self._broker = broker
        self._trace = trace

    def send(self, name: str, /, *args: Any, **kwargs: Any) -> Job:
        """Queue a call of the task `name`, and return the job at once. Arguments must be JSON."""
        check_task_name(name)
        job = Job(uuid.uuid4().hex, name, list(args), kwargs)
        message = encode(job)
        if self._trace is not None:
            self._trace.record("sent", job.id, queue=name)
        self._broker.send(name, message)
        return job
