"""The chapters' exercises and their judges: a module for each notebook."""
