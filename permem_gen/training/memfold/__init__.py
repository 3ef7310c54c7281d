"""MemFold: notes on each session, folded into a fixed number of soft vectors."""
