"""RSIAgent: broad, then deep, practice in a new environment, judged by a verifier and never by the true score."""
