from tests.exercises.answers import right, wrong


def after_the_offset(r):
    return r.xrange("orders", "(" + (r.get("offset") or "0-0"), count=1)


@right("keep-your-place")
def read_a_range(r, handle):
    for entry_id, fields in after_the_offset(r):
        handle(fields["order"])
        return r.set("offset", entry_id)


@wrong("keep-your-place", says="nobody ran")
def save_the_offset_first(r, handle):
    for entry_id, fields in after_the_offset(r):
        r.set("offset", entry_id)
        handle(fields["order"])
        return True


@wrong("keep-your-place", says="It deleted entries")
def use_the_stream_as_a_list(r, handle):
    for entry_id, fields in r.xrange("orders", count=1):
        handle(fields["order"])
        return r.xdel("orders", entry_id)


@wrong("keep-your-place", says="should handle just 'order-1'")
def handle_everything_at_once(r, handle):
    while read_a_range(r, handle):
        pass


@wrong("keep-your-place", says="returned None")
def forget_to_return(r, handle):
    read_a_range(r, handle)


def new_entries(r):
    return [
        e for _, found in r.xreadgroup("billing", "worker-1", {"orders": ">"}, 1) for e in found
    ]


def abandoned(r, lease=30_000):
    return r.xautoclaim("orders", "billing", "worker-1", lease, count=1)[1]


def finish(r, handle, entries):
    for entry_id, fields in entries:
        handle(fields["order"])
        r.xack("orders", "billing", entry_id)
    return len(entries)


@right("quiet-night")
def do_both_every_time(r, handle):
    return finish(r, handle, new_entries(r) + abandoned(r))


@wrong("quiet-night", says="nobody ran")
def claim_only_when_there_is_news(r, handle):
    new = new_entries(r)
    return new and finish(r, handle, abandoned(r) + new)


@wrong("quiet-night", says="Your worker ran order-1, order-2, order-3")
def give_the_lease_in_seconds(r, handle):
    return finish(r, handle, abandoned(r, lease=30) or new_entries(r))


@wrong("quiet-night", says="worker-2 died with order-1")
def rescue_only_my_own(r, handle):
    pending = r.xpending_range("orders", "billing", "-", "+", 1, consumername="worker-1")
    mine = pending and r.xrange("orders", pending[0]["message_id"], count=1)
    return finish(r, handle, mine or new_entries(r))


@right("trim-safely")
def delete_one_by_one(r):
    needed = set()
    for group in r.xinfo_groups("orders"):
        needed |= {p["message_id"] for p in r.xpending_range("orders", group["name"], "-", "+", 99)}
        needed |= {id for id, _ in r.xrange("orders", "(" + group["last-delivered-id"])}
    for entry_id, _ in r.xrange("orders"):
        if entry_id in needed:
            break
        r.xdel("orders", entry_id)


@wrong("trim-safely", says="It trimmed 2-0, 3-0, 4-0, 5-0, 6-0, too soon")
def forget_what_is_pending(r):
    slowest = min(int(g["last-delivered-id"][:-2]) for g in r.xinfo_groups("orders"))
    r.xtrim("orders", minid=f"{slowest}-1", approximate=False)


@wrong("trim-safely", says="It trimmed 9-0, 10-0, 11-0, too soon")
def compare_ids_as_text(r):
    needed = [
        r.xpending("orders", group["name"])["min"] or group["last-delivered-id"][:-1] + "1"
        for group in r.xinfo_groups("orders")
    ]
    r.xtrim("orders", minid=min(needed), approximate=False)


@wrong("trim-safely", says="Of entries 7-1 to 7-12")
def skip_to_the_next_millisecond(r):
    needed = []
    for group in r.xinfo_groups("orders"):
        pending = r.xpending("orders", group["name"])["min"]
        time = int((pending or group["last-delivered-id"]).split("-")[0])
        needed.append(time if pending else time + 1)
    r.xtrim("orders", minid=f"{min(needed)}-0", approximate=False)


@right("rebalance")
def fill_quotas(owners, workers):
    by_share = sorted(workers, key=list(owners.values()).count, reverse=True)
    seats = [by_share[n % len(workers)] for n in range(len(owners))]
    kept = {}
    for partition, worker in owners.items():
        if worker in seats:
            seats.remove(worker)
            kept[partition] = worker
    return {partition: kept.get(partition) or seats.pop() for partition in owners}


@wrong("rebalance", says="and 2 would do")
def deal_afresh(owners, workers):
    return {partition: workers[partition % len(workers)] for partition in owners}


@wrong("rebalance", says="The shares are uneven: 4, 2")
def give_all_to_the_first(owners, workers):
    return {p: worker if worker in workers else workers[0] for p, worker in owners.items()}
