"""The meta-evaluation: models and people rate the same items, and their agreement is measured."""
