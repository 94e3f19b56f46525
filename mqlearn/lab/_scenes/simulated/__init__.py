"""Chapter 16's shops: the finished queue on fakeredis, with a clock that is simulated."""
