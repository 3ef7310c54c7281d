"""LoCoMo's JSON file."""
