"""Judges that need no key and no torch. `judge` is the present one, and `first` its first version."""
