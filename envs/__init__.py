"""Tasks, and the environments that they are played in: `taskfiles` with their `scorers`, `games` and `workspace`."""
