"""Chapter 16's homework: write a shop that has none of the drills' faults."""

from mqlearn.exercises._drills import simulated_drill
from mqlearn.exercises._exercise import Exercise
from mqlearn.lab._scenes.simulated.days import GrandOpening

HOMEWORK = Exercise(
    "grand-opening",
    simulated_drill(GrandOpening, post_mortem=""),
    hint="Start with a checkout and one task, run the day, and mend one complaint at a time. A "
    "retry repeats the whole task, so give the bank and the courier a task each. Every job needs "
    "an id of its own.",
    time_limit=60,
)
