"""The methods. Each is a machine in a folder of its own, and one line of the registry."""
