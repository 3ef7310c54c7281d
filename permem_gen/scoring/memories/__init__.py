"""Memory systems."""
