"""Chapter 3: polling versus pub/sub."""

import threading
import time
from typing import Any

from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._interleave import after_each_command
from mqlearn.exercises._solutions import ch03_polling_vs_pubsub as solutions
from mqlearn.lab._figures.plots import plot_bars, plot_lines
from mqlearn.lab._traces.monitor import monitor


def judge_adaptive_polling(answer: Any, run: Run) -> str:
    # No time passes here: we only add up the rests that the answer asks for.
    rest, clock = 0.01, 0.0
    rests: dict[float, float] = {}
    while clock < 60 and len(rests) <= 100:
        rest = answer(rest, False)
        run.expect(
            isinstance(rest, int | float) and rest > 0,
            f"A rest is a number of seconds above 0, and it returned {rest!r}.",
        )
        rests[clock] = rest
        clock += rest
    title = "Your rests during an idle minute (simulated)"
    run.show(plot_lines(title, {"rest": rests}, x="time idle (s)", y="rest (s)"))
    longest = max(rests.values())
    run.expect(longest <= 1, f"One rest lasted {longest:g} s. A job could wait that long.")
    run.expect(len(rests) <= 100, f"It used up its 100 polls in {clock:.1f} s of the idle minute.")
    run.expect(
        rests[0] <= 0.05,
        f"After one empty poll it rested {rests[0]:g} s, so a short lull makes the next job late.",
    )
    after_a_job = answer(rest, True)
    run.expect(
        isinstance(after_a_job, int | float) and 0 < after_a_job <= 0.01,
        f"After finding a job it returned {after_a_job!r}. It should be above 0, and at most 0.01.",
    )
    return f"An idle minute cost {len(rests)} polls, and no rest was over {longest:g} s."


def judge_answer_the_door(answer: Any, run: Run) -> str:
    sent, handled = ["order-1", "order-2"], list[str]()
    found_jobs: list[bool] = []  # for each of the worker's commands
    unheard: list[str] = []
    execute = run.r.execute_command
    run.r.lpush("jobs:charge", *sent)

    def send() -> None:
        sent.append(job := f"order-{len(sent) + 1}")
        execute("LPUSH", "jobs:charge", job)
        if not execute("PUBLISH", "doorbell", "charge"):
            unheard.append(job)

    def send_at_the_worst_moments(_: Any, reply: Any) -> None:
        found_jobs.append(bool(reply))
        if len(found_jobs) == 1 or (not reply and found_jobs.count(False) == 1):
            send()

    def subscribed() -> bool:
        return bool(execute("PUBSUB", "NUMSUB", "doorbell")[1])

    def what_went_wrong() -> str:
        story = f"Sent {listed(sent)}; `handle` got {listed(handled)}."
        if not subscribed():
            return f"{story} It is not subscribed to `doorbell` on the `r` that it was given."
        if handled[:2] != sent[:2]:
            return f"{story} The first two were waiting before it started."
        if sent[-1] in unheard:
            return f"{story} The last came after it looked and before it listened: a lost wake-up."
        return f"{story} It was subscribed when the bell rang, but did not take the job."

    def all_handled() -> None:
        run.wait_until(lambda: len(handled) >= len(sent) or worker.done(), what_went_wrong)
        run.expect(not worker.done(), f"It returned before `stop`, with {listed(handled)} handled.")

    stop = threading.Event()
    with after_each_command(run.r, send_at_the_worst_moments):
        worker = run.thread(answer, run.r, handled.append, stop)
        all_handled()
        time.sleep(0.5)  # long enough for a worker that polls to give itself away
        run.expect(
            found_jobs.count(False) <= 4,
            "It kept asking Redis while no bell rang. That is polling.",
        )
        all_handled()
        run.wait_until(subscribed, what_went_wrong)
        send()
        all_handled()
    run.expect(handled == sent, f"Sent {listed(sent)}; `handle` got {listed(handled)}.")
    time.sleep(0.1)  # let it go back to waiting, where it must still notice `stop`
    stop.set()
    run.wait_until(worker.done, "It handled every job, but did not return soon after `stop`.")
    return "It cleared the backlog, heard jobs sent at the worst moments, and kept quiet when idle."


def judge_wrong_bell(answer: Any, run: Run) -> str:
    handled: list[str] = []
    with run.r.pubsub() as bell:
        bell.subscribe("doorbell")
        bell.get_message(timeout=5)
        rings: list[str] = []

        def answer_at_once(execute: Any, reply: Any = None) -> None:
            execute("PUBLISH", "doorbell", "(that is all)")
            while (ring := bell.get_message(timeout=5)["data"]) != "(that is all)":
                rings.append(ring)
                while ring in ("charge", "email") and (job := execute("RPOP", f"jobs:{ring}")):
                    handled.append(job)

        for task, job in [("charge", "order-1"), ("Email", "order-2"), ("CHARGE", "order-3")]:
            rings.clear()
            with after_each_command(run.r, answer_at_once):
                answer(run.r, task, job)
            answer_at_once(run.r.execute_command)
            if job not in handled:
                lists = sorted(run.r.keys())
                too_soon = lists == [f"jobs:{task.lower()}"] and task.lower() in rings
                run.expect(
                    False,
                    f"{job} is stranded. For the task {task!r} it pushed to {listed(lists)} and "
                    f"announced {listed(rings)}."
                    + (" The bell rang before the job was there." if too_soon else ""),
                )
    run.expect(len(handled) == 3, f"Three jobs were sent; the workers got {listed(handled)}.")
    return "Each ring named the list that held the job, and all three were done."


def judge_everybody_pops(answer: Any, run: Run) -> str:
    tasks = ["charge", "email", "ship"]
    with monitor(run.r) as commands:
        for number in range(1000):
            task, job = tasks[number % 3], f"order-{number + 1}"
            run.r.lpush(f"jobs:{task}", job)
            heard = task.encode().decode()  # an equal string but a new one, as Redis would give
            got = {mine: answer(run.r, mine, heard) for mine in tasks}
            takers = [mine for mine in tasks if got[mine] is not None]
            run.expect(
                takers == [task] and got[task] == job,
                f"The bell announced {task} for {job}, which only the {task} worker should get. "
                f"By their tasks, the workers got {got}.",
            )
    asked = len(commands) - 1000
    run.show(plot_bars("What your workers cost", {"count": {"jobs": 1000, "commands": asked}}))
    story = f"The three workers sent {asked:,} commands for 1,000 jobs."
    run.expect(asked <= 1000, story)
    return story


EXERCISES = [
    Exercise(
        "adaptive-polling",
        judge_adaptive_polling,
        hint="Multiplying the rest makes it long in a few steps. Something has to stop it growing.",
        solution=solutions.next_rest,
    ),
    Exercise(
        "answer-the-door",
        judge_answer_the_door,
        hint="There are three parts: subscribe, clear the backlog, and clear it again at each "
        "ring. Give `get_message` a short timeout, so that you can look at `stop`.",
        solution=solutions.listen,
    ),
    Exercise(
        "wrong-bell",
        judge_wrong_bell,
        hint="Follow the task 'Email' through both commands. Which list gets the job, and which "
        "name do the workers hear?",
        solution=solutions.announce,
    ),
    Exercise(
        "everybody-pops",
        judge_everybody_pops,
        hint="One of the function's arguments is never used.",
        solution=solutions.on_ring,
        time_limit=20,
    ),
]
