"""Pictures: the one kind of chart that the course draws, and what is drawn on it."""
