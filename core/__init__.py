"""What every layer shares: errors, frozen values, hashing, templates, progress, secrets and worker processes."""
