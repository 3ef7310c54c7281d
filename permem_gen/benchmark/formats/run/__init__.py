"""A run folder, as `generate` writes it."""
