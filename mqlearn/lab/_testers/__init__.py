"""The testers of crashes and of races. Both run on `_simulator`, so read that first."""
