"""What several methods do with episodes and lessons."""
