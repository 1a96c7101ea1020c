"""What every layer shares: errors, frozen values, hashing, templates and progress."""
