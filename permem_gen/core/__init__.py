"""What every other package builds on: errors, settings, files, text and statistics."""
