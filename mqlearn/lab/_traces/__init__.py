"""Recordings of a run: each job's events, Redis's commands, a broker's numbers."""
