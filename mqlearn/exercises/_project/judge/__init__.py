"""The program that loads a queue, and holds it to its promises on a pretend clock."""
