"""Finds, identifies, runs and meters the classes that a job names: the built-in ones and a user's alike."""
