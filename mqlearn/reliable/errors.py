"""What the reliable queue raises."""

from collections.abc import Sequence

from mqlearn._support.text import printable

__all__ = ["BadMessage", "BrokerUnavailable", "JobFailed", "NotReplicated", "UnknownJob"]


class BadMessage(ValueError):
    """A value would not come back exactly as it was sent, or is too large."""


class BrokerUnavailable(ConnectionError):
    """Redis cannot be reached, or refuses. After a send, the jobs in `job_ids` may exist."""

    def __init__(self, reason: str, job_ids: Sequence[str] = (), is_outage: bool = False) -> None:
        super().__init__(reason)
        self.job_ids = list(job_ids)
        self._is_outage = is_outage  # a failover or a wait may mend an outage, and not a refusal

    def __str__(self) -> str:
        if not self.job_ids:
            return str(self.args[0])
        first, *others = self.job_ids
        more = f" and {len(others)} more, which are in this error's job_ids," if others else ""
        return (
            f"{self.args[0].rstrip('.')}. Job {first!r}{more} may exist, and may run. "
            "It is safe to send a job again with the same job_id."
        )


class NotReplicated(BrokerUnavailable):
    """Too few replicas are known to hold the jobs `job_ids`, which may exist all the same."""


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
