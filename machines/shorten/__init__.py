"""The search for the shortest context that holds the score."""
