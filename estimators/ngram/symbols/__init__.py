"""From text to symbol ids."""
