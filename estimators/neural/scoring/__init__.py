"""From tokens to their bits."""
