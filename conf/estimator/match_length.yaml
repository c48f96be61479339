# The entropy rate from the lengths of repeats. Not a bound.
_target_: entrolab.estimators.MatchLength
unit: char  # byte, char, word or subword
split: auto
tokenizer: openai-community/gpt2  # For unit=subword.
threads: null
