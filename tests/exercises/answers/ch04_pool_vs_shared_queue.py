import queue
import threading
from concurrent.futures import FIRST_COMPLETED, wait

from tests.exercises.answers import right, wrong


@right("sturdy-worker")
def serve_with_iter(jobs, on_result):
    for job in iter(jobs.get, None):
        try:
            on_result(job())
        except Exception as error:
            on_result(error)


@wrong("sturdy-worker", says="raised RuntimeError: card declined")
def serve_with_no_try(jobs, on_result):
    for job in iter(jobs.get, None):
        on_result(job())


@wrong("sturdy-worker", says="It got 'charged', RuntimeError('card declined').")
def serve_with_the_try_outside(jobs, on_result):
    try:
        serve_with_no_try(jobs, on_result)
    except Exception as error:
        on_result(error)


@wrong("sturdy-worker", says="went home as the queue was empty")
def serve_until_empty(jobs, on_result):
    if not jobs.empty():
        serve_with_iter(jobs, on_result)


@right("idle-too-soon")
def join_at_the_top_of_the_loop(inbox, idle):
    while True:
        idle.put(inbox)
        job = inbox.get()
        if job is None:
            return
        job()


@wrong("idle-too-soon", says="in the idle queue while it ran job 1")
def join_before_the_job(inbox, idle):
    idle.put(inbox)
    for job in iter(inbox.get, None):
        idle.put(inbox)
        job()


@wrong("idle-too-soon", says="never joined the idle queue after its job", endless=True)
def join_only_once(inbox, idle):
    idle.put(inbox)
    for job in iter(inbox.get, None):
        job()


@right("hand-off")
class WithAReceipt:
    def __init__(self):
        self.items = queue.Queue()

    def put(self, item):
        taken = threading.Event()
        self.items.put((item, taken))
        taken.wait(30)

    def get(self):
        item, taken = self.items.get()
        taken.set()
        return item


@wrong("hand-off", says="`put` returned although nobody had called `get`")
class QueueOfOne(queue.Queue):
    def __init__(self):
        super().__init__(maxsize=1)


@wrong("hand-off", says="One `get` let two `put` calls return")
class OneReceiptForAll:
    def __init__(self):
        self.items, self.taken = queue.Queue(), threading.Event()

    def put(self, item):
        self.items.put(item)
        self.taken.wait(30)

    def get(self):
        self.taken.set()
        return self.items.get()


@right("hold-back")
def feed_by_waiting_for_futures(pool, jobs, limit):
    unfinished = set()
    for job in jobs:
        if len(unfinished) == limit:
            unfinished = wait(unfinished, return_when=FIRST_COMPLETED).not_done
        unfinished.add(pool.submit(job))
    wait(unfinished)


@wrong("hold-back", says="before any job had finished, it had submitted 6")
def give_the_ticket_back_at_once(pool, jobs, limit):
    room = threading.Semaphore(limit)
    for job in jobs:
        with room:
            pool.submit(job)


@wrong("hold-back", says="Your callback was called with the future, and raised TypeError")
def take_the_future_for_a_number_of_tickets(pool, jobs, limit):
    room = threading.Semaphore(limit)
    for job in jobs:
        room.acquire(timeout=30)
        pool.submit(job).add_done_callback(room.release)


@wrong("hold-back", says="once the second job had finished, it had submitted 3", endless=True)
def feed_in_batches(pool, jobs, limit):
    for start in range(0, len(jobs), limit):
        wait([pool.submit(job) for job in jobs[start : start + limit]], timeout=30)
