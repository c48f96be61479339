# @package _global_
# F_0 to F_3 and F_word for 26 and 27 symbols, beside Shannon's own figures.
defaults:
  - override /corpus: wikitext2_raw
common: ["alphabet=shannon26,shannon27", estimator.split=test]
jobs:
  - [estimator=shannon, estimator.max_order=3]
  - [estimator=shannon_word]
plots: [orders]
published: true
