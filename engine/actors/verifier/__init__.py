"""Act and verify: an actor whose attempts are judged by a second role, and never by the true score."""
