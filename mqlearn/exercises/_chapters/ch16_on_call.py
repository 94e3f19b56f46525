"""Chapter 16: on call. Reading on spoils the drills."""

from mqlearn.exercises._drills import drill, simulated_drill
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._solutions import ch16_on_call as solutions
from mqlearn.lab._scenes.simulated.days import DRILLS


def _post_mortem(cause: str, sign: str, lesson: str) -> str:
    return f"Post-mortem\nCause: {cause}\nThe sign: {sign}\nNext time: {lesson}"


_POST_MORTEMS = {
    1: _post_mortem(
        "the bank's library held up the heartbeats for longer than the lease (chapters 7 and 13).",
        "jobs were lost, though no worker had died.",
        "set the lease by the longest silence, and give every charge an idempotency key.",
    ),
    2: _post_mortem(
        "a retry storm. Our own retries kept the bank from recovering (chapter 8).",
        "failures with no gaps between them, which went on after the hiccup.",
        "back off, with jitter, and count calls to the bank as well as failures.",
    ),
    3: _post_mortem(
        "a task was renamed in the worker, and not where it is sent (chapter 2).",
        "one task's oldest job grew older, with no error anywhere.",
        "serve both names until the old one's queue is empty, and alert on age.",
    ),
    4: _post_mortem(
        "poison messages were retried for ever, and each took a share of the workers (chapter 8).",
        "the backlog outlasted the orders, and there was never a dead letter.",
        "limit the attempts, and have somebody read the dead letters.",
    ),
    5: _post_mortem(
        "one worker prefetched the whole batch, while three had nothing to do (chapter 11).",
        "many more jobs were running than there are threads, and none was ready.",
        "prefetch only jobs that are quicker than a trip to Redis. An empty queue proves nothing.",
    ),
    6: _post_mortem(
        "a hot partition. Most orders had the same key, their country (chapter 15).",
        "one queue grew while the others were empty.",
        "shard by the smallest thing whose order matters, and watch each queue, not their sum.",
    ),
    7: _post_mortem(
        "large results were kept long after they were read, and filled Redis (chapters 10 and 13).",
        "memory climbed while no job was waiting.",
        "results take rate x size x lifetime. Keep large ones elsewhere, and alert on memory.",
    ),
    8: _post_mortem(
        "the job's id was forgotten before the marketplace had stopped repeating it (chapter 9).",
        "early repeats were harmless, and late ones were charged.",
        "keep a key for longer than the latest repeat, and note that reason beside the number.",
    ),
    9: _post_mortem(
        "a race. Workers wrote back a stock that others had changed meanwhile (chapter 14).",
        "it went wrong only in a rush, and every job was done with no error.",
        "decide and write in one step, and give such tasks to `race_test`.",
    ),
    10: _post_mortem(
        "a dual write. The website died between its database and the queue (chapter 9).",
        "the queue was healthy, and had never heard of the missing orders.",
        "send from an outbox, and compare the orders with the charges every day.",
    ),
}


def _simulated(number: int, id: str, hint: str) -> Exercise:
    judge = simulated_drill(DRILLS[number], _POST_MORTEMS[number])
    return Exercise(id, judge, hint, getattr(solutions, f"mend_{number}"), time_limit=60)


EXERCISES = [
    Exercise(
        "drill-charged-again",
        drill(1, _POST_MORTEMS[1]),
        hint="Read `shop.broker.dead()`. Then hold the length of one bar in the timeline against "
        "the worker's settings. What could keep a live worker's heartbeat quiet for so long?",
        solution=solutions.mend_1,
        time_limit=30,
    ),
    Exercise(
        "drill-bank-stays-down",
        drill(2, _POST_MORTEMS[2]),
        hint="A dead letter says what the bank needs. Does the timeline show it ever getting that? "
        "Remember that jitter can halve a wait, and that three orders share the bank.",
        solution=solutions.mend_2,
        time_limit=30,
    ),
    Exercise(
        "drill-no-parcels",
        drill(3, _POST_MORTEMS[3]),
        hint="In `shop.broker.stats()`, which task has jobs waiting? Who is meant to take them?",
        solution=solutions.mend_3,
        time_limit=30,
    ),
    _simulated(
        4,
        "drill-slower-and-slower",
        "The orders stop half-way through the day. What keeps the workers busy after that? Follow "
        "one order that never finished with `shop.grep`. Is every failure of the same kind?",
    ),
    _simulated(
        5,
        "drill-missed-the-van",
        "How many jobs can four threads be running? See who did the work in "
        "`shop.trace.timeline()`.",
    ),
    _simulated(
        6,
        "drill-some-wait-longer",
        "What do the slow orders have in common, in `shop.orders`? Which orders really have to "
        "stand in the same queue?",
    ),
    _simulated(
        7,
        "drill-closed-after-lunch",
        "No job is waiting, so what is in the memory? Try one of `shop.r.keys()` with "
        "`shop.r.get` and `shop.r.ttl`. For how long does anybody need it?",
    ),
    _simulated(
        8,
        "drill-paid-twice",
        'Try `shop.grep("again")`. Some repeats did no harm. How do they differ from the others, '
        "and what was stopping them?",
    ),
    _simulated(
        9,
        "drill-empty-shelf",
        "In the timeline, what do three jobs that start together each know of the stock? Mind "
        "that the stockroom adds its delivery to whatever number it finds.",
    ),
    _simulated(
        10,
        "drill-never-paid",
        "Ask `shop.client.job(order)` about an unpaid order, and read the log at the time when it "
        "was placed. No `except` or `finally` runs in a killed process. What is left to go by?",
    ),
]
