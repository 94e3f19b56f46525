"""The simulator: one scheduler and one clock, for the testers and for the course's judges.

Code under test runs in real threads, but only one of them runs at a time. Each is an *actor*.
When an actor is about to do something that others could notice, such as a Redis command, a sleep or
taking a lock, a *stand-in* pauses it. That pending action is a *step*. The *scheduler* asks a
*plan* which paused actor goes next. That actor takes its step and runs on up to its next one,
which is one *move*. When every actor is waiting, the clock jumps to the end of the first wait.
A *run* is all the moves from an empty world to the end, and it leaves a list of *events*.

The scheduler has no thread of its own: the thread that has just paused runs its loop. A *turn* is
the time from one thread's waking to its next pause. In an *exhaustive* run, as in `race_test`, the
plan is asked before every step. Other runs take a lock or start a thread without asking it.

Read the files in this order. docs/testing.md has the rules, as a user sees them.

    events.py       the kinds of step, and what else can happen in a run
    scheduler.py    the loop that moves the actors and the clock; `plan.py` chooses for it
    actor.py        how an actor asks for a step, waits for it and takes it
    thread.py       an actor that is a real thread; `turns.py` lets one run at a time
    footprint.py    what a step read and wrote, which says whether its order matters
    search.py       the plans for all the orders that matter
    world.py        the clock, Redis (`server.py`, `session.py`) and SQLite (`database.py`)
    outage.py       how Redis goes away and comes back
    stand_ins/      what replaces `time`, `threading`, `asyncio` and redis-py's sockets
    snapshot.py     finding Python's variables (`places.py`), which a simulated crash would not wipe
    polling.py      how a loop that polls is kept from making the search endless
    under_test.py   the way in, and a self-test
"""
