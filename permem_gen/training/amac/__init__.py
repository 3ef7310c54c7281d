"""A-MAC (arXiv 2603.04549): admission by a weighted sum of five signals."""
