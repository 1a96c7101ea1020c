"""APEX: autonomous policy exploration with a strategy map (arXiv 2605.21240)."""
