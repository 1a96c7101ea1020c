"""Agentic Context Engineering (arXiv 2510.04618)."""
