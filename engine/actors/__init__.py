"""The agents that play episodes: a model, a model with a verifier, or the user's own program."""
