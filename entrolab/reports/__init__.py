"""Tables and plots, made from the results DataFrame."""

PLOT_NAMES = (
    "bounds",
    "orders",
    "context_length",
    "one_pass",
    "training_size",
    "calibration",
    "lines",
)
"""The functions of `plots` that take results, named here so as not to load matplotlib."""
