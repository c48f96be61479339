# An online byte model that needs no training text and no download.
_target_: entrolab.estimators.ContextMixing
primed: false  # Read the training text first.
memory_mb: 2048  # The most that its tables take. A short text takes less.
split: auto
folds: 5  # In how many parts a whole text is cross-validated.
threads: null
