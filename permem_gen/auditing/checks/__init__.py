"""The checks of an audit that need no model."""
