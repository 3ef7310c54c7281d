"""Gates that call no LLM: they go by what a session says, and by how it relates to the user's other sessions."""
