"""The OpenAI-compatible endpoint through which a plugin's own client reaches the job's model."""
