"""A run as one HTML page. It holds no script, and asks for nothing over the network."""
