"""Agent Workflow Memory (arXiv 2409.07429)."""
