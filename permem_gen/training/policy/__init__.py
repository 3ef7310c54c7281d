"""A language model that writes memory, trained for MemBuilder and for Memory-R1."""
