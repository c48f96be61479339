# The size of the compressed text.
_target_: entrolab.estimators.Compressor
method: ppmd  # gzip, bzip2, xz, zstd or ppmd
primed: false  # Read the training text first.
split: auto
folds: 5  # In how many parts a whole text is cross-validated.
threads: null
