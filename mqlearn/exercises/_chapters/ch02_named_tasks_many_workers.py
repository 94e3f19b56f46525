"""Chapter 2: named tasks, many workers."""

import json
from typing import Any

from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._interleave import after_each_command
from mqlearn.exercises._solutions import ch02_named_tasks_many_workers as solutions
from mqlearn.lab._traces.trace import Trace


def judge_call_by_name(answer: Any, run: Run) -> str:
    registry = {
        "charge": lambda *args, **kwargs: ("charge", list(args), kwargs),
        "email": lambda *args, **kwargs: ("email", list(args), kwargs),
    }
    jobs: list[dict[str, Any]] = [
        {"task": "charge", "args": ["order-1", 9], "kwargs": {}},
        {"task": "email", "args": ["order-1"], "kwargs": {"subject": "Thanks, again"}},
        {"task": "charge", "args": []},
    ]
    for job in jobs:
        message = json.dumps({"id": "1", **job})
        result = answer(registry, message)
        run.expect(
            isinstance(result, tuple) and len(result) == 3,
            f"For {message} it returned {result!r}, which is not what the task returned.",
        )
        run.expect(
            result == (job["task"], job["args"], job.get("kwargs", {})),
            f"For {message} it called {result[0]} with arguments {result[1]} "
            f"and keywords {result[2]}.",
        )
    return "Each message became a call of the right function, with its arguments and keywords."


def judge_keep_the_failure(answer: Any, run: Run) -> str:
    charged = []

    def charge(order: str) -> None:
        if order == "order-2":
            raise RuntimeError("card declined")
        charged.append(order)

    def job(task: str, order: str) -> str:
        return json.dumps({"id": order, "task": task, "args": [order]})

    bad = [job("charge", "order-2"), job("refund", "order-3"), "7,two", "[]"]
    results = [answer(run.r, {"charge": charge}, m) for m in [*bad, job("charge", "order-1")]]
    run.expect(charged == ["order-1"], f"order-1 was good, but it charged {listed(charged)}.")
    run.expect(
        results == [False, False, False, False, True],
        f"Four bad messages and a good one returned {listed(results)}.",
    )
    entries = run.r.lrange("failed", 0, -1)
    run.expect(len(entries) == 4, f"Four jobs failed, and the list `failed` has {len(entries)}.")
    try:
        kept = {entry["message"]: entry["error"] for entry in map(json.loads, entries)}
    except (ValueError, TypeError, KeyError):
        kept = {}
    run.expect(
        set(kept) == set(bad),
        'Each entry must be made by `json.dumps`, and have the original "message" and an "error". '
        f"One of yours is: {entries[0]}",
    )
    run.expect(
        "card declined" in kept[bad[0]],
        f"The task raised 'card declined', but the entry's error is {kept[bad[0]]!r}.",
    )
    return "Four bad messages were kept with their errors, and the good one ran."


def judge_taken_twice(answer: Any, run: Run) -> str:
    orders = [f"order-{n}" for n in (1, 2, 3)]
    run.r.lpush("jobs:charge", *orders)
    rival: list[str] = []

    def cut_in(execute: Any, reply: Any) -> None:
        if not rival:
            rival.append(execute("RPOP", "jobs:charge"))

    with after_each_command(run.r, cut_in):
        mine = answer(run.r)
    left = run.r.lrange("jobs:charge", 0, -1)[::-1]
    story = (
        f"Another worker popped just after your first command. You took {mine}, "
        f"it took {listed(rival)}, and the list kept {listed(left)}."
    )
    run.expect(mine in orders, f"Three orders were waiting, and it returned {mine!r}.")
    run.expect(mine not in rival + left, f"{story} So {mine} is charged twice.")
    missing = set(orders) - {mine, *rival, *left}
    run.expect(not missing, f"{story} Nobody has {listed(sorted(missing))}.")
    run.expect(left == ["order-3"], f"{story} The oldest orders should go first.")
    run.r.delete("jobs:charge")
    run.expect(answer(run.r) is None, "With no job waiting, it should return None.")
    return story


def judge_fair_turns(answer: Any, run: Run) -> str:
    sent = [*(f"charge-{n}" for n in range(1, 9)), "ship-1", "ship-2"]
    trace = Trace()
    for job in sent:
        run.r.lpush(f"jobs:{job.split('-')[0]}", job)
    run.r.lpush("jobs:refund", "refund-1")
    taker = answer(run.r, ["charge", "email", "ship"])
    taken = [taker.take() for _ in sent]
    for turn, job in enumerate(taken):
        lane = str(job).split("-")[0]
        trace.record("started", job, worker=lane, at=turn)
        trace.record("done", job, worker=lane, at=turn + 1)
    run.show(trace.timeline("The order in which you took the jobs, if each lasts a second"))
    story = f"With 8 charges and 2 shipments waiting, it took {listed(taken, 10)}."
    run.expect(None not in taken, f"{story} It returned None while jobs were waiting.")
    run.expect(sorted(taken) == sorted(sent), f"{story} It should take each of them once.")
    by_task = sorted(taken, key=lambda job: job.split("-")[0])
    run.expect(by_task == sent, f"{story} Within a task, the oldest should go first.")
    run.expect("ship-2" in taken[:6], f"{story} The shipments waited too long for their turn.")
    extra = taker.take()
    run.expect(extra is None, f"Its own lists were empty, and it returned {extra!r}.")
    for _ in range(20):
        for task in ("charge", "email", "ship"):
            run.r.lpush(f"jobs:{task}", task)
    later = [taker.take() for _ in range(30)]
    run.expect(
        all(len(set(later[n : n + 5]) - {None}) == 3 for n in range(26)),
        f"Then all three lists filled up again, and it took {listed(later, 15)}. "
        "Every task should get a turn in any five takes.",
    )
    return story


EXERCISES = [
    Exercise(
        "call-by-name",
        judge_call_by_name,
        hint="`f(*args)` spreads a list into arguments, and `**` does that for a dict. "
        "A dict's `get` takes a default for a missing key.",
        solution=solutions.call,
    ),
    Exercise(
        "keep-the-failure",
        judge_keep_the_failure,
        hint="Three things can raise: reading the JSON, finding the task and running it. "
        "An exception is not JSON, but its `repr` is a string.",
        solution=solutions.run_safely,
    ),
    Exercise(
        "taken-twice",
        judge_taken_twice,
        hint="What can another worker do between your two commands? Do you need two?",
        solution=solutions.take,
    ),
    Exercise(
        "fair-turns",
        judge_fair_turns,
        hint="Remember between calls which task's turn is next. If that list is empty, go on "
        "round until you have tried them all once.",
        solution=solutions.FairTaker,
    ),
]
