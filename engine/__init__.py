"""The run loop, the journal, episodes, and the gate that every method ends in."""
