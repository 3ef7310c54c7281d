"""Fits the selective memory to a benchmark's reference memories and projects."""
