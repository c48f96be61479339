# @package _global_
# The comparison in Chip Huyen's "Evaluation Metrics for Language Modeling" (2019):
# F_N of characters and of words, KenLM by order, and a transformer, all in bits per character.
defaults:
  - override /corpus: wikitext2
jobs:
  - [estimator=shannon, estimator.unit=char, estimator.max_order=12, estimator.split=all]
  - [estimator=shannon, estimator.unit=word, estimator.max_order=5, estimator.split=all]
  - [estimator=kenlm, "estimator.unit=char,word", "estimator.orders=[2,3,4,5,6]"]
  - [estimator=transformer]
plots: [orders, context_length, bounds]
published: true
