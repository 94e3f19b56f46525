import itertools
import json

from tests.exercises.answers import right, wrong


@right("call-by-name")
def call_with_defaults(registry, message):
    job = {"kwargs": {}} | json.loads(message)
    return registry[job["task"]](*job["args"], **job["kwargs"])


@wrong("call-by-name", says="with arguments [['order-1', 9]]")
def call_without_spreading(registry, message):
    job = json.loads(message)
    return registry[job["task"]](job["args"])


@wrong("call-by-name", says="raised KeyError: 'kwargs'")
def call_that_needs_keywords(registry, message):
    job = json.loads(message)
    return registry[job["task"]](*job["args"], **job["kwargs"])


@right("keep-the-failure")
def keep_at_the_other_end(r, registry, message):
    try:
        registry[json.loads(message)["task"]](*json.loads(message)["args"])
        return True
    except Exception as error:
        r.rpush("failed", json.dumps({"error": str(error), "message": message, "by": "me"}))
        return False


@wrong("keep-the-failure", says="raised json.decoder.JSONDecodeError")
def parse_outside_the_try(r, registry, message):
    json.loads(message)
    return keep_at_the_other_end(r, registry, message)


@wrong("keep-the-failure", says="the list `failed` has 0")
def swallow_the_error(r, registry, message):
    try:
        job = json.loads(message)
        registry[job["task"]](*job["args"])
    except Exception:
        return False
    return True


@right("taken-twice")
def take_if_my_removal_worked(r):
    while (message := r.lindex("jobs:charge", -1)) is not None:
        if r.lrem("jobs:charge", -1, message):
            return message
    return None


@wrong("taken-twice", says="order-1 is charged twice")
def look_then_remove(r):
    message = r.lindex("jobs:charge", -1)
    r.lrem("jobs:charge", -1, message)
    return message


@wrong("taken-twice", says="The oldest orders should go first")
def take_the_newest(r):
    return r.lpop("jobs:charge")


@right("fair-turns")
class Cycling:
    def __init__(self, r, tasks):
        self.r, self.tasks, self.turns = r, tasks, itertools.cycle(tasks)

    def take(self):
        popped = (self.r.rpop(f"jobs:{next(self.turns)}") for _ in self.tasks)
        return next(filter(None, popped), None)


@wrong("fair-turns", says="waited too long")
class AlwaysFromTheFirst(Cycling):
    def take(self):
        self.turns = iter(self.tasks)
        return super().take()


@wrong("fair-turns", says="filled up again")
class ForgetsEmptyLists(Cycling):
    def take(self):
        while self.tasks:
            task = self.tasks.pop(0)
            if message := self.r.rpop(f"jobs:{task}"):
                self.tasks.append(task)
                return message
        return None


@wrong("fair-turns", says="returned None while jobs were waiting")
class OneListATurn(Cycling):
    def take(self):
        return self.r.rpop(f"jobs:{next(self.turns)}")
