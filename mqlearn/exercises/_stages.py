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
        "Take it in three steps. After the first, stage 4 fails until you take the second.\n"
        "1. Claim and ack. Copy `CLAIM_WITH_RECEIPT` from chapter 7. In `step`, try it on the "
        "list of each task in turn, with one sorted set `leases` for them all. The message is "
        '`receipt.partition(":")[2]`. When the task has returned or raised, `ZREM` the receipt.\n'
        "2. Wait. A script cannot block, so keep your `BRPOP`, but point it at a doorbell. In "
        '`send`, also push "ring" on a list `doorbell:<task>`. In `run`, when `step` finds '
        "nothing, block on those lists for 2 s.\n"
        "3. Reap, at the start of each `step`. Read the receipts that have run out, as "
        "`reap_receipts` does, and take each apart in Python to find its task. Then move it "
        "with this script: `if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then "
        "redis.call('RPUSH', KEYS[2], ARGV[2]) end`.",
    ),
    Stage(
        7,
        "slow-jobs",
        7,
        "no new name",
        "Chapter 7's `step` has the heartbeat that you need, and you may import `background` "
        "from `mqlearn.lab` for it. Renew every third of the worker's own lease, with "
        "`xx=True`. If each claim has a token of its own, a late ack removes nothing.",
    ),
    Stage(
        8,
        "retries",
        8,
        "`task(function, retry=...)`, `client.options(delay=...)` and `broker.dead()`",
        "Give each message an `id` from `uuid.uuid4().hex`, and `failures` and `crashes`, "
        "both 0. Then take four steps, and run the check after each.\n"
        "1. Bury. Your reaper's script will do, with the list `dead` in place of the task's, "
        "and the job with an `error` as the message. `dead()` returns that list, each item "
        "through `json.loads`.\n"
        "2. Delay. `options` returns a new `Client`, whose `send` does a `ZADD` on "
        "`scheduled`, as chapter 8's `schedule` does. Call a new `promote` beside `reap`. It "
        "is a copy that reads `scheduled`, whose members are plain messages, with no token to "
        "cut off.\n"
        "3. Retry. Add 1 to `failures`. If that is under `retry.attempts`, use a copy of the "
        "reaper's script that ends in `redis.call('ZADD', KEYS[2], ARGV[3], ARGV[2])`, with "
        "the time due as `ARGV[3]`. Otherwise bury the job.\n"
        "4. Killers. `reap`, but not `promote`, adds 1 to `crashes` in the message that it "
        "puts back. A worker that claims a job with 5 buries it without running it.",
    ),
    Stage(
        9,
        "send-once",
        9,
        "`client.options(job_id=...)`",
        "The id is an idempotency key, so the note that it was sent and the push must be one "
        "step. Move `send`'s commands into a script, with an `if ... then ... else ... end` "
        "for the delay. It returns at once if `redis.call('EXISTS', note) == 1`, and "
        "otherwise first sets that note to `''`. Give each id a key of its own, so that stage "
        "10 can let it expire.",
    ),
    Stage(
        10,
        "results",
        10,
        "a job, which `send` returns, with `id` and `result(timeout)`",
        "Stage 9's note can hold the outcome too: it is `''` until the job ends. Write one "
        "script that both acks and buries. If `ZREM` replies 1, it does a `SET` of the note "
        "and then an `EXPIRE`, and pushes a dead letter if it was given one. Make the outcome "
        'in Python, as the JSON of `{"value": ...}` or `{"error": ...}`, which tells a result '
        "of `None` from no result. `send` returns a small object whose `result` polls the "
        "note with `GET`, until a deadline.",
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
