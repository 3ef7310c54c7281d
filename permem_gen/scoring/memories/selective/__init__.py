"""A memory with no language model: it keeps the statements that this user is likeliest to need, for their length."""
