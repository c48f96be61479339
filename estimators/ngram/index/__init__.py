"""The suffix sort."""
