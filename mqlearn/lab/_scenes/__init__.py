"""Things to experiment on: a web site, real processes, faulty shops, background loops."""
