"""Backbones: the models that a run talks to, and how they reach the disk."""
