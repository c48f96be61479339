# @package _global_
# Kneser-Ney on the Penn Treebank, beside the published 5-gram's 141.2.
jobs:
  - [corpus=ptb, estimator=kneser_ney, estimator.unit=word, "estimator.orders=[2,3,4,5]"]
plots: [orders]
published: true
