"""Python runs this as it starts, in each process that holds a student's code. See environment.py.

A leftover `redis.Redis().flushall()` would otherwise reach a server that the teacher has running.
"""

import os
import socket
from typing import Any

_CLOSED = os.environ.get("MQLEARN_CLOSED_PORTS", "").split()
_connect = socket.socket.connect


def _connect_unless_closed(self: socket.socket, address: Any) -> None:
    if isinstance(address, tuple) and str(address[1]) in _CLOSED:
        raise PermissionError(f"port {address[1]} is closed to work that is being graded")
    _connect(self, address)


socket.socket.connect = _connect_unless_closed  # type: ignore[method-assign,assignment]
