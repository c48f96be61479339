# @package _global_
# The three families on a text that needs no download.
defaults:
  - override /corpus: pydocs
common: [estimator.split=test, estimator.model=distilbert/distilgpt2]
jobs:
  - [estimator=shannon, estimator.max_order=8, estimator.split=all]
  - [estimator=kneser_ney, "estimator.orders=[1,2,3,4,6,8,12]"]
  - [estimator=transformer, estimator.window=8, estimator.stride=8]
  - [estimator=transformer, estimator.window=128, estimator.stride=128]
  - [estimator=transformer]
plots: [context_length]
