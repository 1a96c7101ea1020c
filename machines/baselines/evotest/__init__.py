"""EvoTest: evolutionary test-time learning (arXiv 2510.13220)."""
