"""Faster ways to a model's own answer. Each is probed before it is used."""
