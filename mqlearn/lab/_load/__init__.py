"""The queue simulator. Read `run` first, then `model`."""
