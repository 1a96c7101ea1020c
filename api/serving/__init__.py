"""An OpenAI-compatible endpoint that applies a run's context."""
