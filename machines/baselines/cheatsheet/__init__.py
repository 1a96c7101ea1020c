"""Dynamic Cheatsheet (arXiv 2504.07952)."""
