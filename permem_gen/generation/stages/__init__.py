"""The stages that take a persona to a finished history."""
