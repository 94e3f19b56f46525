"""Things to experiment on: a web site, real processes, and shops with a fault."""
