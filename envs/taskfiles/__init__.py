"""Task files: `sheets` reads rows, `tasks` makes tasks of them, and `environment` poses and scores each."""
