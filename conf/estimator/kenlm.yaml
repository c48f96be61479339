# An n-gram model scored by the KenLM library: yours, or one trained here.
_target_: entrolab.estimators.KenLM
unit: char  # byte, char, word or subword
orders: [5]
split: auto
tokenizer: openai-community/gpt2  # For unit=subword.
model: null  # An ARPA or binary file to score with, instead of training.
lmplz: null  # The lmplz program, to train on disk.
folds: 5  # In how many parts a whole text is cross-validated.
threads: null
