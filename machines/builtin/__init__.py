"""The machines behind `eval` and `gate`, which learn nothing and go straight to the test."""
