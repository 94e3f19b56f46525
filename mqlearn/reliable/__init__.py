"""The finished queue. It loses no job: each is delivered at least once, whoever crashes.

The life of one job:

1. `Client.send` writes the call as JSON, and `send.lua` puts the job at the back of its task's
   queue: it is *ready*. With a delay it is first *scheduled*, until `promote.lua` moves it.
2. A worker claims it (`claim.lua`) and gets a receipt for a lease: it is *running*. The worker
   calls the task, while another thread sends heartbeats (`renew.lua`).
3. The worker shows its receipt and acks the outcome (`ack.lua`). The job is *done*, or scheduled
   for a retry, or a *dead* letter. `Job.result` reads which.
4. If the worker dies, the lease runs out, any other worker reaps it (`reap.lua`), and the job is
   ready again. If it was only slow, its result may still count (`late_result.lua`).

Read the files in this order:

    client.py       sending a job, and waiting for its result
    _delivery.py    a claimed job, and the outcomes that it can have
    broker.py       what the others ask of Redis; each request is a script in lua/
                    (save ack_and_claim.lua for last: it calls several of the others)
    worker.py       registering tasks, starting and stopping
    _loop.py        claim, run, ack, again
    _in_hand.py     the jobs that a worker has claimed, and their heartbeats
    _task.py        one attempt at one job; `retry.py` says when the next is due
    _suspects.py    jobs that may be killing their workers

The rest can wait: `message.py` (strict JSON), `_names.py` (any text as a name), `_redis.py` (one
round trip to Redis), `_failover.py` (Sentinel and Cluster), and the small files that they import.

Two of its main ideas are not built in chapters 7 to 10. *Prefetch* claims several jobs in one trip,
because the trip takes longer than a short job does. And a *suspect*, a job that has twice lost its
worker, runs alone, so that the jobs beside a poison message do not go dead with it.
"""

from mqlearn.reliable.broker import Broker, DeadLetter
from mqlearn.reliable.client import Client, Job
from mqlearn.reliable.errors import (
    BadMessage,
    BrokerUnavailable,
    JobFailed,
    NotReplicated,
    UnknownJob,
)
from mqlearn.reliable.retry import Retry
from mqlearn.reliable.worker import Worker

__all__ = [
    "BadMessage",
    "Broker",
    "BrokerUnavailable",
    "Client",
    "DeadLetter",
    "Job",
    "JobFailed",
    "NotReplicated",
    "Retry",
    "UnknownJob",
    "Worker",
]
