import itertools
import threading
import time

from tests.exercises.answers import right, wrong


@right("batch-node")
def batch_by_slicing(size, inbox, outbox, stop):
    messages = iter(inbox.get, stop)
    while group := list(itertools.islice(messages, size)):
        outbox.put(group)
    outbox.put(stop)


@wrong("batch-node", says="gave [[1, 2], [3, 4], STOP]")
def batch_that_forgets_the_last(size, inbox, outbox, stop):
    messages = iter(inbox.get, stop)
    while len(group := list(itertools.islice(messages, size))) == size:
        outbox.put(group)
    outbox.put(stop)


@wrong("batch-node", says="gave [[1, 2, 3], [], STOP]")
def batch_that_sends_an_empty_one(size, inbox, outbox, stop):
    messages = iter(inbox.get, stop)
    while len(group := list(itertools.islice(messages, size))) == size:
        outbox.put(group)
    outbox.put(group)
    outbox.put(stop)


@wrong("batch-node", says="the same list again")
def batch_that_reuses_its_list(size, inbox, outbox, stop):
    messages, group = iter(inbox.get, stop), []
    while more := list(itertools.islice(messages, size)):
        group[:] = more
        outbox.put(group)
    outbox.put(stop)


def in_threads(work, count):
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@right("stop-comes-last")
def last_one_out_says_stop(function, workers, inbox, outbox, stop):
    leaving = threading.Barrier(workers, action=lambda: outbox.put(stop))

    def work():
        for message in iter(inbox.get, stop):
            outbox.put(function(message))
        inbox.put(stop)
        leaving.wait()

    in_threads(work, workers)


@wrong("stop-comes-last", says="exactly one STOP")
def everyone_says_stop(function, workers, inbox, outbox, stop):
    def work():
        for message in iter(inbox.get, stop):
            outbox.put(function(message))
        inbox.put(stop)
        outbox.put(stop)

    in_threads(work, workers)


@wrong("stop-comes-last", says="not A, B, C, then STOP")
def first_one_out_says_stop(function, workers, inbox, outbox, stop):
    first = threading.Lock()

    def work():
        for message in iter(inbox.get, stop):
            outbox.put(function(message))
        inbox.put(stop)
        if first.acquire(blocking=False):
            outbox.put(stop)

    in_threads(work, workers)


@right("wire-the-warehouse")
def wire_with_a_call(router, orders, audit, pack):
    router.route("books").process(audit)
    router.route("items").split(lambda order: order["items"] if order["paid"] else [])
    router.route("in").source(orders).wire_tap("books").to("items").process(pack, workers=2)


@wrong("wire-the-warehouse", says="`audit` got order-1, order-3, order-4")
def wire_the_tap_too_late(router, orders, audit, pack):
    main = router.route("main").source(orders).filter(lambda order: order["paid"])
    main.wire_tap("audit").split(lambda order: order["items"]).sink(pack)
    router.route("audit").sink(audit)


@wrong("wire-the-warehouse", says="It should get copies")
def wire_a_call_for_a_tap(router, orders, audit, pack):
    main = router.route("main").source(orders).to("audit").filter(lambda order: order["paid"])
    main.split(lambda order: order["items"]).sink(pack)
    router.route("audit").sink(audit)


@wrong("wire-the-warehouse", says="no route named 'audit'")
def wire_a_tap_to_nowhere(router, orders, audit, pack):
    router.route("main").source(orders).wire_tap("audit").sink(pack)


@right("source-loses-nothing")
def poll_for_orders(r, router):
    while not router.stopping:
        order = r.rpop("orders")
        if order is None:
            time.sleep(0.01)
        else:
            yield order


@wrong("source-loses-nothing", says="neither shipped nor in Redis")
def pop_ten_at_a_time(r, router):
    while not router.stopping:
        yield from r.rpop("orders", 10) or []


@wrong("source-loses-nothing", says="only leaves it paused")
def put_the_rest_back_too_late(r, router):
    while not router.stopping:
        popped = r.rpop("orders", 10) or []
        try:
            while popped:
                yield popped.pop(0)
        finally:
            for order in reversed(popped):
                r.rpush("orders", order)


@wrong("source-loses-nothing", says="then order-31 came; got nothing")
def end_at_an_empty_list(r, router):
    while (order := r.rpop("orders")) is not None:
        yield order
