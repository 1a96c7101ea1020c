"""The scorers, which grade one reply against a task's answer, and the code that reads replies for them.

A new scorer is a module here, and one line in `SCORERS` (envs/taskfiles/environment.py).
"""

from evogate.envs.scorers.spelling import folded, label_key

__all__ = ["folded", "label_key"]
