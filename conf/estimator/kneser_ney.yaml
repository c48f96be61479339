# Interpolated modified Kneser-Ney, trained and scored in process at any order.
_target_: entrolab.estimators.KneserNey
unit: char  # byte, char, word or subword
orders: [5]
split: auto
tokenizer: openai-community/gpt2  # For unit=subword.
arpa_dir: null  # Also write each model there, as an ARPA file.
folds: 5  # In how many parts a whole text is cross-validated.
threads: null
