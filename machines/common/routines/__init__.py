"""Routines: workflows of tool calls, whose arguments are filled from the request or from earlier results.

Nothing here knows a tool. Which words ask for which call, and where each argument comes from, is learned from wins.
"""
