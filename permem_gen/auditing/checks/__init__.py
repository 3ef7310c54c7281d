"""The checks of an audit that need no model. To add one, write a module here and give it a line in `registry`."""
