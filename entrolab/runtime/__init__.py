"""Memory, atomic writes, progress and provenance."""
