"""The model answer as it stands after each stage. Each file is a whole myqueue.py."""
