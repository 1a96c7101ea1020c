"""The ledger: one SQLite file that holds every run. All SQL is here.

SQLModel takes half a second to import, so the modules that a reader needs (`ledger`, `history`) do without it.
"""
