"""Studies: several methods on the same tasks, each under several seeds."""
