"""``workspace:DIR``: tasks that are solved by writing programs, which run only in a sandbox."""
