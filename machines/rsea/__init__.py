"""RSEA: recursive self-evolving agents via held-out selection (arXiv 2606.28374)."""
