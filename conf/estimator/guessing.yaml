# Shannon's guessing game, played by an n-gram model or by a person.
_target_: entrolab.estimators.Guessing
orders: [5]  # N: the model sees N - 1 characters.
ranks: null  # A CSV file of a person's ranks, instead.
split: auto
folds: 5  # In how many parts a whole text is cross-validated.
threads: null
