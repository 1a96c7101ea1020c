"""UCE: unified context evolution, a typed library of experience (arXiv 2606.02304)."""
