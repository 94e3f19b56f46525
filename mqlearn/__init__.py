"""The package behind the mqlearn course. The queue named here is the finished, reliable one."""

from mqlearn._support.course_folder import report_shadows

report_shadows()  # before anything imports redis

from mqlearn.connection import connect, fresh_redis
from mqlearn.reliable import (
    BadMessage,
    Broker,
    BrokerUnavailable,
    Client,
    DeadLetter,
    Job,
    JobFailed,
    NotReplicated,
    Retry,
    UnknownJob,
    Worker,
)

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
    "connect",
    "fresh_redis",
]
