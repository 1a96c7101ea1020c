"""What the final test rests on: splits, groups of tasks and statistics."""
