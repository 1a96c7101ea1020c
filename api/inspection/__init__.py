"""Reading a ledger: its log, the reasons for a decision, and checks. None of it needs a model."""
