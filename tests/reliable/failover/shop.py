"""A client that keeps sending and a worker that keeps working, while a test breaks things."""

import itertools
import threading
from contextlib import contextmanager

from mqlearn import BrokerUnavailable, Client, Worker
from tests.reliable.helpers import PATIENCE, in_thread, wait_until


def echo_worker(broker):
    worker = Worker(broker, concurrency=2, prefetch=5, lease=1)
    worker.task(lambda value: value, name="echo")
    return worker


class BusyShop:
    def __init__(self, broker):
        self.client = Client(broker)
        self.sent = {}  # each job whose send returned
        self.closed = threading.Event()

    def keep_sending(self):
        for n in itertools.count():
            if self.closed.wait(0.005):
                return
            try:
                self.sent[n] = self.client.send("echo", n)
            except BrokerUnavailable:
                pass

    def wait_for_more(self, count=30):
        """Return once so many more jobs were sent, and the last of them is done."""
        wanted = len(self.sent) + count
        wait_until(lambda: len(self.sent) >= wanted)
        self.sent[max(self.sent.copy())].result(PATIENCE)


@contextmanager
def busy_shop(broker):
    """At the end of the block, every job whose send returned must be done."""
    shop = BusyShop(broker)
    with echo_worker(broker):
        with in_thread(shop.keep_sending):
            try:
                shop.wait_for_more()
                yield shop
                shop.wait_for_more()
            finally:
                shop.closed.set()
        assert [job.result(PATIENCE) for job in shop.sent.values()] == list(shop.sent)
