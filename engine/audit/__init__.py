"""Reading a stored run critically: explaining its decisions, and checking them. It runs no code that a ledger names."""
