"""A queue as real processes on a real server: the last stage, and the measurements."""
