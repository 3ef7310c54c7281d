"""Where personas come from: the built-in ones, a user's files, or the Hub."""
