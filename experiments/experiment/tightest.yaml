# @package _global_
# The lowest bounds on WikiText-2's test text: first the clean ones, then GPT-2's.
defaults:
  - override /corpus: wikitext2
jobs:
  - [estimator=compressor, "estimator.primed=false,true"]
  - [estimator=context_mixing, "estimator.primed=false,true"]
  - [estimator=kneser_ney, estimator.unit=word, estimator.orders=5]
  - [estimator=kneser_ney, estimator.unit=byte, estimator.orders=12]
  - [estimator=trained_transformer, "estimator.scoring=frozen,mixture"]
  - [estimator=transformer]
  - [estimator=mixture]
plots: [bounds]
