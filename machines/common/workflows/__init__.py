"""Workflows with slots: finding first wins, inducing their steps, and following those on a new task.

Nothing here knows a game. It assumes only that the valid actions are listed, and that each begins with its verb.
"""
