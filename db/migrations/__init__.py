"""What released ledgers need, and nothing else does."""
