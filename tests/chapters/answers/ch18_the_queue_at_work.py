import time

import redis

from tests.chapters.answers import right, right_too, wrong

DAY = 24 * 3600
_in_memory = {}


def _requeue(app, most, count):
    for data, receipt in app.storage.dlq_items(receipts=True):
        if count(app.deserialize_task(data), receipt) <= most:
            app.storage.dlq_requeue(receipt=receipt)


@right("huey-poison")
def with_a_counter_for_each_job(app, r, most):
    _requeue(app, most, lambda job, _: r.incr(f"tries:{job.id}"))


@wrong(
    "huey-poison", says="a new job for order-1 killed every worker that took it, and was put back 0"
)
def counts_by_order(app, r, most):
    _requeue(app, most, lambda job, _: r.incr(job.args[0]))


def _count_in_memory(job, receipt):
    _in_memory[job.id] = _in_memory.get(job.id, 0) + 1
    return _in_memory[job.id]


@wrong("huey-poison", says="A job for order-1 killed every worker that took it, and was put back 3")
def counts_in_a_variable(app, r, most):
    _requeue(app, most, _count_in_memory)


@wrong("huey-poison", says="gone from the dead letters")
def throws_the_poison_away(app, r, most):
    with_a_counter_for_each_job(app, r, most)
    app.storage.flush_dlq()


@wrong("huey-poison", says="With most=1")
def ignores_most(app, r, most):
    with_a_counter_for_each_job(app, r, 2)


@wrong("huey-poison", says="went back along with newer ones")
def gives_no_receipt(app, r, most):
    for message in app.storage.dlq_items():
        if r.incr(app.deserialize_task(message).id) <= most:
            app.storage.dlq_requeue()


def _rescue(queue, was_a_crash):
    jobs = [queue.fetch_job(job_id) for job_id in queue.failed_job_registry.get_job_ids()]
    return len(
        [job.requeue() for job in jobs if job and was_a_crash(job.latest_result().exc_string)]
    )


@right("rq-rescue")
def by_the_first_word(queue):
    return _rescue(queue, lambda text: text.split()[0] != "Traceback")


@wrong("rq-rescue", says="RuntimeError('card declined')")
def rescues_everything(queue):
    return _rescue(queue, lambda text: True)


@wrong("rq-rescue", says="RuntimeError('AbandonedJobError")
def looks_for_rqs_words(queue):
    return _rescue(queue, lambda text: "Abandoned" in text or "stuck" in text)


@wrong("rq-rescue", says="died just after LMOVE was not put back")
def knows_one_kind_of_crash(queue):
    return _rescue(queue, lambda text: text.startswith("Moved to"))


@wrong("rq-rescue", says="AttributeError")
def forgets_deleted_jobs(queue):
    for job_id in queue.failed_job_registry.get_job_ids():
        queue.fetch_job(job_id).latest_result()
    return by_the_first_word(queue)


def _add(r, order, points, keep):
    def attempt(pipe):
        if not pipe.exists(f"done/{order}"):
            pipe.multi()
            pipe.set(f"done/{order}", "yes", ex=keep).incrby("points", points)

    r.transaction(attempt, f"done/{order}")


@right("points-once")
def with_watch(r, order, points):
    _add(r, order, points, 7 * DAY)


@right("points-once")
def with_one_sorted_set(r, order, points):
    r.zremrangebyscore("seen", 0, time.time() - 20 * DAY)
    while True:
        with r.pipeline() as pipe:
            try:
                pipe.watch("seen")
                if pipe.zscore("seen", order) is None:
                    pipe.multi()
                    pipe.zadd("seen", {order: time.time()}).incrby("points", points).execute()
                return
            except redis.WatchError:
                continue


@wrong("points-once", says="never took effect\n")
def marks_it_first(r, order, points):
    if r.set(f"seen:{order}", 1, nx=True, ex=10 * DAY):
        r.incrby("points", points)


@wrong("points-once", says="took effect twice")
def remembers_for_a_minute(r, order, points):
    _add(r, order, points, 60)


@wrong("points-once", says="came again in 7 days")
def remembers_for_six_days(r, order, points):
    _add(r, order, points, 6 * DAY)


@wrong("points-once", says="still remembers order-1")
def remembers_for_31_days(r, order, points):
    _add(r, order, points, 31 * DAY)


@wrong("points-once", says="the points come to 10, and not to 5")
def looks_without_watching(r, order, points):
    if not r.exists(f"seen:{order}"):
        r.pipeline().set(f"seen:{order}", 1, ex=10 * DAY).incrby("points", points).execute()


@wrong("points-once", says="order-400 came again in 7 days")
def forgets_all_orders_at_once(r, order, points):
    script = """if redis.call('SADD', 'seen', ARGV[1]) == 1 then
      redis.call('INCRBY', 'points', ARGV[2]) redis.call('EXPIRE', 'seen', ARGV[3], 'NX') end"""
    r.eval(script, 0, order, points, 10 * DAY - 10)


@wrong("points-once", says="In this order of steps, after 30 days")
def expires_the_key_afterwards(r, order, points):
    script = """if redis.call('SETNX', KEYS[1], 1) == 0 then return 0 end
    redis.call('INCRBY', 'points', ARGV[1]) return 1"""
    if r.eval(script, 1, f"seen:{order}", points):
        r.expire(f"seen:{order}", 10 * DAY)


def _risks(late, too_long):
    found = {"repeated after a crash" if late else "lost in a crash"}
    return found | {"repeated with no crash"} if too_long else found


def _timeout(settings, default=60 * 60):
    return settings.get("broker_transport_options", {}).get("visibility_timeout") or default


@right("celery-risks")
def in_two_steps(settings, seconds):
    late = settings.get("task_acks_late", False)
    return _risks(late, late and seconds >= _timeout(settings))


@wrong("celery-risks", says="It should give lost in a crash")
def fears_the_timeout_after_an_early_ack(settings, seconds):
    return _risks(settings.get("task_acks_late"), seconds > _timeout(settings))


@wrong("celery-risks", says="a job of 3600.5 s")
def knows_no_default(settings, seconds):
    late = settings.get("task_acks_late")
    return _risks(late, late and seconds > _timeout(settings, float("inf")))


KEEP = 'r.eval(script, 2, f"seen:{order}", "points", points, 10 * 24'
CHANGES = {10: (9, 11, 20), 24: (23, 25, 48), 3600: (3599, 3601, 7200)}
right_too(
    "points-once",
    "It still keeps the key for 7 to 30 days.",
    *(f"{old} -> {new}: {KEEP}" for old, news in CHANGES.items() for new in news),
)
right_too(
    "points-once",
    "Nobody reads the key's value.",
    *(f"1 -> {n}: if redis.call('SET', KEYS[1], 1, 'NX', 'EX', ARGV[2]) then" for n in (0, 2)),
)
right_too("celery-risks", "They differ only at one exact length.", "> -> >=: if seconds > timeout:")
