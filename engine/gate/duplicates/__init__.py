"""Finding the rows of a task file that repeat one another with small changes."""
