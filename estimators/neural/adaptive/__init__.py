"""Models that learn from the text as they score it."""
