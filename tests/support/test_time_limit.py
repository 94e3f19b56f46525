import threading

from mqlearn._support.threads import start_thread
from mqlearn._support.time_limit import stop_threads


def test_a_thread_that_is_stopped_leaves_no_lock_locked(no_thread_left):
    for _ in range(8):
        lock = threading.Lock()
        condition = threading.Condition(lock)

        def spin(condition=condition):
            while True:
                with condition:
                    pass

        thread, _ = start_thread(spin)
        stop_threads([thread], timeout=30)
        assert not lock.locked()
