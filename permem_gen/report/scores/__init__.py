"""Results folders as the page shows them: what each covers, what can be compared, and who leads."""
