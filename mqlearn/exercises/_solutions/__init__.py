"""What `solution()` shows: a module for each chapter.

These are notebook cells, so they have no type annotations. Each must run when it is pasted alone.
"""
