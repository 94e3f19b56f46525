"""A tiny program that runs a command and kills it when the program's own parent ends.

A killed notebook kernel runs no clean-up code, but the operating system still closes its pipes.
So the keeper waits on its standard input, which is a pipe from the parent.
"""

import os
import subprocess
import sys
import threading


def _keep(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)

    def kill_when_told() -> None:
        os.read(0, 1)  # returns at the first byte, or when the pipe closes
        child.kill()

    threading.Thread(target=kill_when_told, daemon=True).start()
    print(child.pid, flush=True)
    return child.wait()


if __name__ == "__main__":
    sys.exit(_keep(sys.argv[1:]))
