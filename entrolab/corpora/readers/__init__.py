"""Reading containers: compressed files, archives and tables."""
