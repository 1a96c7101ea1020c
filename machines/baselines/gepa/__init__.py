"""GEPA: reflective prompt evolution (arXiv 2507.19457)."""
