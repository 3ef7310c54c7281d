"""Spreads users over a Ray cluster. Workers run them and make their calls; the driver keeps the ledger."""
