"""Using what a run handed out: exports, skills and single questions."""
