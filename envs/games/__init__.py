"""Adapters for interactive environments. Each runs in a worker, and only there imports its library."""
