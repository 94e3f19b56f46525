"""Random sequences of sends, claims, crashes and late acks, against a model in plain Python."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mqlearn.reliable import Broker, Client, UnknownJob
from mqlearn.reliable._delivery import Dead, Done, GiveBack, TryAgain
from mqlearn.reliable._in_hand import JobsInHand
from tests.reliable.helpers import PREFIX, pass_time, places

TASKS = ["charge", "ship"]
IDS = list("abcdef")
# The model's clock ticks in hours, so that the real time a test takes never decides anything.
HOUR = 3600
LEASE = 2


class Model:
    def __init__(self):
        self.now = 0
        self.task = {}
        self.ready = {task: [] for task in TASKS}
        self.scheduled = {}  # id: due, in order of scheduling
        self.leases = {}  # name: (end, ids), in order of last renewal
        self.done = {}  # id: result
        self.dead = []
        self.losses = Counter()
        self.failures = Counter()
        self.attempt = Counter()  # a retry, a requeue or a discard begins another

    def promote(self):
        for job in sorted(self.scheduled, key=self.scheduled.get):
            if self.scheduled[job] <= self.now:
                del self.scheduled[job]
                self.ready[self.task[job]].append(job)

    def reap(self):
        for name in sorted(self.leases, key=lambda name: self.leases[name][0])[::-1]:
            if self.leases[name][0] <= self.now:
                _, jobs = self.leases.pop(name)
                self.losses.update(jobs)
                for job in reversed(jobs):
                    self.ready[self.task[job]].insert(0, job)

    def take_out(self, job):
        for jobs in [*self.ready.values(), *(jobs for _, jobs in self.leases.values()), self.dead]:
            if job in jobs:
                jobs.remove(job)

    def places(self):
        return sorted(
            [(job, "ready") for jobs in self.ready.values() for job in jobs]
            + [(job, "scheduled") for job in self.scheduled]
            + [(job, "running") for _, jobs in self.leases.values() for job in jobs]
            + [(job, "done") for job in self.done]
            + [(job, "dead") for job in self.dead]
        )


class Queue(RuleBasedStateMachine):
    def __init__(self, r, seen):
        super().__init__()
        r.flushall()  # the test's own server
        self.r, self.seen, self.model = r, seen, Model()
        self.broker = Broker(r)
        self.client = Client(self.broker)
        self.hand = JobsInHand(self.broker, LEASE * HOUR)
        self.deliveries = []  # every one ever made, however stale
        self.attempt_of = {}
        self.results = 0

    @initialize()
    def start_with_jobs_in_hand(self):
        self.send(IDS[:3], "charge", delay=0)
        self.claim(TASKS, most=3)

    @rule(
        jobs=st.lists(st.sampled_from(IDS), min_size=1, max_size=3),
        task=st.sampled_from(TASKS),
        delay=st.sampled_from([0, 0, 1, 3]),
    )
    def send(self, jobs, task, delay):
        for job in jobs:
            client = self.client.options(job_id=job, delay=delay * HOUR)
            if self.model.task.get(job, task) != task:
                with pytest.raises(ValueError, match="another task"):
                    client.send(task, job)
                continue
            client.send(task, job)
            if job not in self.model.task:
                self.model.task[job] = task
                if delay:
                    self.model.scheduled[job] = self.model.now + delay
                else:
                    self.model.ready[task].append(job)

    @rule(tasks=st.permutations(TASKS), most=st.integers(1, 3))
    def claim(self, tasks, most):
        model = self.model
        batch = self.hand.ack_and_claim(tasks, most).jobs
        model.reap()
        line = next((model.ready[task] for task in tasks if model.ready[task]), [])
        expected, line[:most] = line[:most], []
        assert [(job.id, job.losses, job.failures) for job in batch] == [
            (job, model.losses[job], model.failures[job]) for job in expected
        ]
        if batch:
            model.leases[batch[0].lease.receipt] = (model.now + LEASE, expected)
            self.deliveries += batch
            self.attempt_of |= {job: model.attempt[job.id] for job in batch}
            self.seen.update("redelivered" for job in batch if job.losses)

    @rule(
        back=st.sampled_from([0, 0, 0, 1, 2, 3]),
        outcome=st.sampled_from(["done", "retry", "dead", "back"]),
    )
    def ack(self, back, outcome):
        model, job = self.model, self.recent(back)
        self.results += 1
        outcomes = {
            "done": Done(str(self.results)),
            "retry": TryAgain("no", HOUR),
            "dead": Dead("no"),
            "back": GiveBack(),
        }
        self.hand.finish(job, outcomes[outcome])
        self.hand.ack_all()

        _, held = model.leases.get(job.lease.receipt, (0, []))
        same_attempt = self.attempt_of[job] == model.attempt[job.id] and job.id not in model.done
        never_in_time = model.losses[job.id] >= 2 or job.id in model.dead
        late = job.id not in held and outcome == "done" and same_attempt and never_in_time
        self.seen[outcome if job.id in held else "late" if late else "refused"] += 1
        if job.id in held or late:
            model.take_out(job.id)
            if outcome == "done":
                model.done[job.id] = self.results
            elif outcome == "retry":
                model.scheduled[job.id] = model.now + 1
                model.failures[job.id] += 1
                model.attempt[job.id] += 1
                model.losses[job.id] = 0
            elif outcome == "dead":
                model.dead.append(job.id)
            else:
                model.ready[job.lease.task].insert(0, job.id)
        if not held:
            model.leases.pop(job.lease.receipt, None)
        model.reap()

    @rule(back=st.integers(0, 3))
    def renew(self, back):
        lease, leases = self.recent(back).lease.receipt, self.model.leases
        assert self.broker._renew([lease], LEASE * HOUR) == ([] if lease in leases else [lease])
        if lease in leases:
            leases[lease] = (self.model.now + LEASE, leases.pop(lease)[1])

    @precondition(lambda self: self.model.dead)
    @rule(keep=st.booleans())
    def leave_the_dead_letters(self, keep):
        model = self.model
        job = model.dead.pop(0)
        model.losses[job] = model.failures[job] = 0
        model.attempt[job] += 1
        if keep:
            self.broker.requeue(job)
            model.ready[model.task[job]].append(job)
        else:
            self.broker.discard(job)
            del model.task[job]

    @rule(hours=st.integers(1, 2))
    def wait(self, hours):
        pass_time(self.r, hours * HOUR)
        self.model.now += hours

    def recent(self, back):
        return self.deliveries[-1 - back % len(self.deliveries)]

    @invariant()
    def every_job_is_in_exactly_one_state_and_it_is_the_models(self):
        r, model = self.r, self.model
        stats = self.broker.stats()
        model.promote()  # as stats does

        stored = places(r)
        assert stored == model.places()
        assert [job for job, _ in stored] == sorted(model.task)
        assert set(r.zrange(PREFIX + "leases", 0, -1)) == set(model.leases)

        for job, state in stored:
            assert self.client.job(job).state == state
        for job in set(IDS) - set(model.task):
            with pytest.raises(UnknownJob):
                self.client.job(job)
        assert {job: self.client.job(job).result(0) for job in model.done} == model.done
        assert [letter.id for letter in self.broker.dead()] == model.dead
        assert Counter((model.task[job], state) for job, state in stored) == {
            (task, state): count
            for task, row in stats["tasks"].items()
            for state, count in row.items()
            if count and state != "oldest_ready_age"
        }


def test_the_broker_agrees_with_the_model(r):
    seen = Counter()
    run_state_machine_as_test(
        lambda: Queue(r, seen),
        settings=settings(
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],  # shrinking a failure would outlast the test's time limit
            max_examples=40,
            stateful_step_count=40,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert set(seen) == {"done", "retry", "dead", "back", "late", "refused", "redelivered"}
