"""What is computed from results and from spans."""
