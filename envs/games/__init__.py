"""Adapters for interactive environments. Each runs in a worker, and only there imports its library.

A new one is a `Game` (game.py) in a module here, and one line in `KINDS` (environment.py).
"""
