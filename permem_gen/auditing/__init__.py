"""Checks of a benchmark's data: its structure, its ground truth, and shortcuts to its labels."""
