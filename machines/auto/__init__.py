"""`auto`, which races the ways that suit the tasks, and nominates the winner."""
