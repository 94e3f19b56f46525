"""The eleven stages of the learner's own queue. docs/project.md has the brief of each."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    number: int
    id: str
    chapter: int  # the one that it comes after
    adds: str
    hint: str

    @property
    def stem(self) -> str:
        """The name of its module, in `promises` and in `models`."""
        return f"s{self.number:02}_{self.id.replace('-', '_')}"


STAGES = [
    Stage(
        1,
        "first-job",
        1,
        "`Broker`, `Client` and `Worker`",
        "Chapter 1's `RedisBroker` is a good start. A message has to hold the task's name as well "
        'as its arguments: `",".join([name, *args])` will do for now. Let `task` keep each '
        "function in a dict, under `function.__name__`, so that `step` can look it up.",
    ),
    Stage(
        2,
        "named-tasks",
        2,
        "keyword arguments and `task(function, name=...)`",
        "Make the message JSON. Give each task a list, and let the worker move a task to the back "
        "of its turns once it has tried it. `@worker.task(name=...)` calls `task` with no "
        "function, and applies what that returns to the function. So begin `task` with "
        "`if function is None: return functools.partial(self.task, name=name)`, and end it with "
        "`return function`.",
    ),
    Stage(
        3,
        "many-workers",
        2,
        "no new name",
        "Look for a place where you read something from Redis, and then act on it with a second "
        "command. Another worker can come between the two. Make them one command, or go by the "
        "reply of the second.",
    ),
    Stage(
        4,
        "wait-well",
        3,
        "`worker.run()` and `worker.stop()`",
        "`r.brpop([key, other_key], timeout=1)` waits on several lists at once, and pops from the "
        "first that has a job, so keep taking turns. Let `stop` set a `threading.Event`, and let "
        "`run` look at it between jobs.",
    ),
    Stage(
        5,
        "pool",
        4,
        "`Worker(broker, concurrency=n)`",
        "Redis is already a shared queue. Let `run` start n threads that each do what `run` did "
        "before, and join them. A thread then takes a job only when it is free. Keep what belongs "
        "to one job in local variables, and not on `self`.",
    ),
    Stage(
        6,
        "survive-a-crash",
        7,
        "`Worker(broker, lease=seconds)`",
        "Use chapter 7's claim with a receipt. To reap, read the receipts that have run out, and "
        "hand each to a script like your `give_back`, with the list of its task. A script cannot "
        "block, so bring back chapter 3's doorbell: subscribe, then reap and claim, and if there "
        "is no job, wait a second or two for a ring.",
    ),
    Stage(
        7,
        "slow-jobs",
        7,
        "no new name",
        "While a task runs, a thread renews its lease every third of a lease, with `xx=True`. "
        "Stop that thread with an event, in a `finally` block. If each claim has a token of its "
        "own, a late ack removes nothing.",
    ),
    Stage(
        8,
        "retries",
        8,
        "`task(function, retry=...)`, `client.options(delay=...)` and `broker.dead()`",
        "Keep the counts in the message, and give it an id, so that equal jobs stay apart in a "
        "sorted set. To retry or bury is to ack and to store in one script, which stores only if "
        "`ZREM` replied 1. Promote and reap where you claim, and let the reaper count crashes. "
        "`options` can return a new `Client`, and a dead letter can be a `types.SimpleNamespace`.",
    ),
    Stage(
        9,
        "send-once",
        9,
        "`client.options(job_id=...)`",
        "The id is an idempotency key, so the note that it was sent and the push must be one "
        "step. Write a script that returns at once if a key named after the id `EXISTS`, and "
        "otherwise sets that key and queues the job.",
    ),
    Stage(
        10,
        "results",
        10,
        "a job, which `send` returns, with `id` and `result(timeout)`",
        "Store the outcome under the job's id, with a time to live, in the script that acks. Wrap "
        'it, as in `{"value": None}`, to tell a result of `None` from no result. Do the same '
        "wherever you bury a job, and give stage 9's note a time to live there too. `result` can "
        "poll with `GET`.",
    ),
    Stage(
        11,
        "kill-nine",
        13,
        "no new name",
        "If stages 1 to 10 pass, look for what only a long queue or a real server would show. Do "
        "you trim a list or a stream that still has jobs in it? Does a script use a command that "
        "your server lacks, or rewrite a message with `cjson`, which rounds long numbers?",
    ),
]


def stage_named(name: object) -> Stage | None:
    """Return the stage with this number or id, however it is typed."""
    wanted = re.sub(r"[\s_]+", "-", str(name).strip().lower()).removeprefix("stage-").lstrip("0")
    return next((stage for stage in STAGES if wanted in (stage.id, str(stage.number))), None)


def find_stage(name: object) -> Stage:
    if stage := stage_named(name):
        return stage
    raise ValueError(
        f"there is no stage {name!r:.100}. Give a number from 1 to {len(STAGES)}, or one of: "
        + ", ".join(stage.id for stage in STAGES)
    )
