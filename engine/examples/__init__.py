"""What can be done with worked cases and no language model: finding the nearest, and classifying."""
