# @package _global_
# One model and one text under three protocols. docs/studies.md says why they differ.
defaults:
  - override /corpus: wikitext2_guide
common: [estimator=transformer, estimator.model=openai-community/gpt2]
jobs:
  - [estimator.protocol=hf_guide, estimator.stride=1024]
  - [estimator.protocol=lm_eval]
  - [estimator.protocol=strided]
plots: [one_pass]
published: true
