"""Tasks and the environments that they are played in."""
