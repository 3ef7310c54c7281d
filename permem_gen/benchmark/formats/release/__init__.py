"""A release: Parquet tables and a manifest, in a folder or on the Hub."""
