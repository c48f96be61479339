"""Models trained on the corpus itself."""
