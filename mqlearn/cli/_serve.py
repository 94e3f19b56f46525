"""Run a worker as the whole of a process."""

import logging
import os
import re
import sys
import time
from contextlib import suppress
from typing import NoReturn

from mqlearn._support.text import printable
from mqlearn._support.threads import start_thread
from mqlearn._support.urls import hide_passwords
from mqlearn.reliable import Broker, BrokerUnavailable, Worker
from mqlearn.reliable._redis import read_info

log = logging.getLogger("mqlearn.cli")

# Lines of the server's INFO that mean that it can lose what the queue has stored.
_RISKS = {
    "aof_enabled:0": (
        "has no append-only file. If it crashes, it erases every job sent since its last snapshot, "
        "or every job if it takes none. Start it with --appendonly yes"
    ),
    "maxmemory_policy:allkeys": (
        "deletes waiting jobs when it is full, so sends are refused. "
        "Set its maxmemory-policy to noeviction"
    ),
    "maxmemory_policy:volatile": (
        "deletes results early when it is full, and forgets their ids. "
        "Set its maxmemory-policy to noeviction"
    ),
}


def serve(worker: Worker) -> None:
    if worker.broker._server.is_fake:
        log.warning("no other process can send jobs to fakeredis: name a real Redis with --url")
    start_thread(lambda: _warn_of_risks(worker.broker))  # in a thread, since Redis may be down
    try:
        worker.run()
    except KeyboardInterrupt:
        _exit_now("Aborted!")
    except RuntimeError as error:  # too many abandoned threads, or no new one to be had
        _exit_now(f"Error: the worker stopped: {hide_passwords(printable(str(error)))}")


def _warn_of_risks(broker: Broker) -> None:
    while True:
        with suppress(BrokerUnavailable):
            info = read_info(broker._server, "default")
            break
        time.sleep(1)
    for line, risk in _RISKS.items():
        if re.search(f"^{line}", info, re.MULTILINE):
            log.warning("Redis at %s %s", broker._server, risk)


def _exit_now(message: str) -> NoReturn:
    """A normal exit waits for a task's own threads, which would work on with no lease."""
    print(message, file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(1)
