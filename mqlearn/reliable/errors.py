"""What the reliable queue raises."""

from mqlearn._support.text import printable

__all__ = ["BadMessage", "BrokerUnavailable", "JobFailed", "UnknownJob"]


class BadMessage(ValueError):
    """A value would not come back exactly as it was sent, or is too large."""


class BrokerUnavailable(ConnectionError):
    """Redis cannot be reached, or refuses the command."""


class UnknownJob(LookupError):
    """No job has this id: it was never sent, or its result has expired."""


class JobFailed(Exception):
    """The job is dead. `error` and `traceback` are the text of what went wrong in the worker."""

    def __init__(self, job_id: str, error: str, traceback: str) -> None:
        super().__init__(job_id, error, traceback)
        self.job_id = job_id
        self.error = error
        self.traceback = traceback

    def __str__(self) -> str:
        return f"job {self.job_id!r} is dead: {printable(self.error)}"
