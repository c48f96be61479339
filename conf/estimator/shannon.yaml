# Shannon's F_N: the text's own conditional entropies. Not a bound.
_target_: entrolab.estimators.Shannon
unit: char  # byte, char, word or subword
max_order: 5
split: auto
tokenizer: openai-community/gpt2  # For unit=subword.
correction: null  # miller_madow, grassberger, chao_shen or nsb
threads: null
