"""The command line. It decides nothing: each command calls `evogate.api` and prints."""
