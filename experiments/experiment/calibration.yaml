# @package _global_
# Each estimator's error against sample size, on a source whose entropy rate is known.
# Those that are trained learn from the sample. The others measure the sample itself.
defaults:
  - override /corpus: markov
common: [corpus.n_symbols=8, "corpus.length=1000,10000,100000,1000000"]
jobs:
  - [estimator=shannon, estimator.split=train, estimator.max_order=3,
     "estimator.correction=null,miller_madow,grassberger,chao_shen,nsb"]
  - [estimator=match_length, estimator.split=train]
  - [estimator=compressor, estimator.split=train, "estimator.method=xz,ppmd"]
  - [estimator=context_mixing, estimator.split=train]
  - [estimator=kneser_ney, estimator.orders=3]
  - [estimator=guessing, estimator.orders=3]
plots: [calibration]
