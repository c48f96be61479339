"""An online byte model in the family of PAQ."""
