"""The HTML report: what goes into the page, and the page itself."""
