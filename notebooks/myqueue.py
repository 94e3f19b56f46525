"""My own queue. It grows by a stage or two after a chapter; docs/project.md has all the briefs.

Save this file, and then run a chapter's `check_stage` cell, or `mqlearn check` in a terminal.
Keep the names that are here, and add whatever else you like.
"""


class Broker:
    """Speaks to Redis, through the client `r`."""

    def __init__(self, r):
        self.r = r


class Client:
    def __init__(self, broker):
        self.broker = broker

    def send(self, name, *args):
        """Ask a worker to call the task `name` with these arguments."""
        raise NotImplementedError


class Worker:
    def __init__(self, broker):
        self.broker = broker

    def task(self, function):
        """Register a function under its name."""
        raise NotImplementedError

    def step(self):
        """Run one job, and say whether there was one."""
        raise NotImplementedError
