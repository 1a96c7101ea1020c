"""Scoring one reply against a task's answer."""

from evogate.envs.scorers.spelling import folded, label_key

__all__ = ["folded", "label_key"]
