"""Memory systems that are learned from a benchmark. Only the modules that need torch import it."""
