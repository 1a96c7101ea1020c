"""The ledger: one SQLite file that holds every run. All SQL is here."""
