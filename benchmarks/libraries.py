"""Time `crash_test` on other people's queues, with one job: python -m benchmarks.libraries"""

import time

import rq

from mqlearn.lab import crash_test
from tests.lab.testers import libraries

SHOPS = {
    "Huey": libraries.on_huey(),
    "Dramatiq's consumer": libraries.on_dramatiq(maintenance_chance=libraries.ALWAYS),
    "SAQ": libraries.on_saq(),
    "Dramatiq's Worker": libraries.on_dramatiqs_worker(),
    "RQ": libraries.on_rq(),
    "RQ with retries": libraries.on_rq(retry=rq.Retry(max=3)),
}

if __name__ == "__main__":
    for name, shop in SHOPS.items():
        began = time.perf_counter()
        report = crash_test(**vars(shop), jobs=["order-1"], effects=libraries.charges)
        seconds = time.perf_counter() - began
        print(f"| {name} | {report.guarantee} | {len(report.runs)} | {seconds:.1f} |")
