"""The learner's own queue. Read any file of `promises` first, and then `judge/shop.py`."""
