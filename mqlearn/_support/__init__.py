"""Plumbing that the rest of the package shares. None of it is about queues."""
