"""What a benchmark is: its schema, the formats that it is stored in, its splits and its fingerprint."""
