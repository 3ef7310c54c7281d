"""The layout of the paper's own data: a folder for each user, and a JSON file for each session."""
