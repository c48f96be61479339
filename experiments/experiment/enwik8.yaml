# @package _global_
# Every family on the last 5 MB of enwik8.
defaults:
  - override /corpus: enwik8
common: [estimator.split=test, estimator.unit=byte]
jobs:
  - [estimator=shannon, estimator.max_order=8]
  - [estimator=kneser_ney, "estimator.orders=[1,2,3,4,5,6,8,10,12,16]"]
  - [estimator=kenlm, estimator.orders=5]
  - [estimator=match_length]
  - [estimator=compressor, "estimator.primed=false,true"]
  - [estimator=context_mixing, "estimator.primed=false,true"]
  - [estimator=transformer]
value: bits_per_byte
plots:
  - {name: bounds, value: bits_per_byte}
  - {name: context_length, value: bits_per_byte}
published: true
