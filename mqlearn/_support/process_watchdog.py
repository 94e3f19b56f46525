"""A tiny program that runs a command and kills it when the program's own parent ends.

A killed notebook kernel runs no clean-up code, but the operating system still closes its pipes.
So this program waits on its standard input, which is a pipe from the parent.
"""

import ctypes
import glob
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def _watch(command: list[str]) -> int:
    if sys.platform == "linux":  # a daemon that the child starts becomes our child, and not init's
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # The child leads a group of its own, which whatever it starts will join. Windows has no groups.
    group = 0 if hasattr(os, "killpg") else None
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=sys.stderr, process_group=group
    )

    def kill_when_told() -> None:
        os.read(0, 1)  # returns at the first byte, or when the pipe closes
        child.kill()

    threading.Thread(target=kill_when_told, daemon=True).start()
    print(child.pid, flush=True)
    status = child.wait()
    if group is not None:
        with suppress(ProcessLookupError, PermissionError):  # it left nothing behind
            os.killpg(child.pid, signal.SIGKILL)
    while daemons := _children():
        for pid in daemons:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return status


def _children() -> list[int]:
    found = []
    for path in glob.glob("/proc/[0-9]*/status"):
        with suppress(OSError), open(path, "rb") as status:  # it may end as we look
            if b"\nPPid:\t%d\n" % os.getpid() in status.read():
                found.append(int(path.split("/")[2]))
    return found


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
