"""A policy that points at the user's sentences. It spells nothing, so a small model cannot garble a fact."""
