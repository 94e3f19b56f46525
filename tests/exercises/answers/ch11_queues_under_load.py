import bisect
import json
import math

from tests.exercises.answers import right, wrong


@right("percentile")
def percentile_by_counting(waits, percent):
    return min(w for w in waits if sum(x <= w for x in waits) / len(waits) >= percent / 100)


@wrong("percentile", says="50)` returned 1")
def percentile_without_sorting(waits, percent):
    return waits[math.ceil(len(waits) * percent / 100) - 1]


@wrong("percentile", says="90)` returned 9")
def percentile_one_too_far(waits, percent):
    return sorted(waits)[int(len(waits) * percent / 100)]


@right("skip-stale-jobs")
def look_before_moving(r, now, patience):
    while r.llen("jobs"):
        if json.loads(r.lindex("jobs", -1))["sent"] + patience >= now:
            return json.loads(r.rpop("jobs"))["order"]
        r.lmove("jobs", "expired", "RIGHT", "RIGHT")


@wrong("skip-stale-jobs", says="three calls gave None, None, order-3")
def give_up_at_the_first_stale_job(r, now, patience):
    message = r.rpop("jobs")
    if now - json.loads(message)["sent"] <= patience:
        return json.loads(message)["order"]
    r.lpush("expired", message)


@wrong("skip-stale-jobs", says="which holds nothing")
def forget_stale_jobs(r, now, patience):
    while message := r.rpop("jobs"):
        if now - json.loads(message)["sent"] <= patience:
            return json.loads(message)["order"]


@right("token-bucket")
class RememberWhenItWasEmpty:
    def __init__(self, rate, size):
        self.gap, self.time_to_fill = 1 / rate, size / rate
        self.empty_at = -self.time_to_fill

    def allow(self, now):
        next_token = max(self.empty_at, now - self.time_to_fill) + self.gap
        if next_token <= now:
            self.empty_at = next_token
        return next_token <= now


@wrong("token-bucket", says="allowed 20 of 20 requests at once after a quiet hour")
class NoBrim:
    def __init__(self, rate, size):
        self.rate, self.size, self.spent = rate, size, 0

    def allow(self, now):
        allowed = self.size + now * self.rate - self.spent >= 1
        self.spent += allowed
        return allowed


@wrong("token-bucket", says="allowed 0 of 32 requests")
class WholeTokensOnly:
    def __init__(self, rate, size):
        self.rate, self.size, self.tokens, self.last = rate, size, size, 0

    def allow(self, now):
        self.tokens = min(self.size, self.tokens + int((now - self.last) * self.rate))
        self.last, allowed = now, self.tokens >= 1
        self.tokens -= allowed
        return allowed


@wrong("token-bucket", says="that began with tokens left")
class BrimOnTheDripOnly:
    def __init__(self, rate, size):
        self.rate, self.size, self.tokens, self.last = rate, size, size, 0

    def allow(self, now):
        self.tokens += min(self.size, (now - self.last) * self.rate)
        self.last, allowed = now, self.tokens >= 1
        self.tokens -= allowed
        return allowed


def meets(run, target):
    return run.steady_state and run.percentile(99) <= target


@right("size-the-pool")
def double_and_then_bisect(try_pool, target):
    most = 1
    while not meets(try_pool(most), target):
        most *= 2
    return bisect.bisect_left(
        range(most), True, lo=most // 2 + 1, key=lambda n: meets(try_pool(n), target)
    )


@wrong("size-the-pool", says="more than 25 tries")
def one_more_worker_at_a_time(try_pool, target):
    return next(n for n in range(1, 1001) if meets(try_pool(n), target))


@wrong("size-the-pool", says="it called `try_pool(0)`")
def start_from_no_workers(try_pool, target):
    return next(n for n in range(1001) if meets(try_pool(n), target))


@wrong("size-the-pool", says="with no steady state")
def trust_a_short_run(try_pool, target):
    return next(n for n in range(1, 1001) if try_pool(n).percentile(99) <= target)


@wrong("size-the-pool", says="whose 99th percentile is")
def size_for_the_mean(try_pool, target):
    return next(n for n in range(1, 1001) if try_pool(n).mean_wait <= target)
