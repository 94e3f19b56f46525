"""Chapter 18: the queue that you use at work."""
