"""The checks of an audit that need no model. To add one, write a function here and give it a line in `registry`."""
