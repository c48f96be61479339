# Shannon's F_word: the entropy of single words, per character. Not a bound.
_target_: entrolab.estimators.ShannonWord
split: auto
threads: null
