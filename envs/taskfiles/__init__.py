"""Task files: from a table's rows to tasks, and the environment in which each is one question."""
