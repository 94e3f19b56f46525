"""The simulator: one scheduler and one clock, for the testers, the stages, the drills and judges.

Read `events` first, then `machine`, then `actor`. docs/race-testing.md has the rules.
"""
