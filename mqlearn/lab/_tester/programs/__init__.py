"""Run whole programs, with their threads and locks, as pretend processes on a pretend clock.

An actor of `machine` is one function, in the reader's own kernel. A program needs stand-ins for
all of `threading`, which cannot be taken away again, so this runs in a process of its own.
"""
