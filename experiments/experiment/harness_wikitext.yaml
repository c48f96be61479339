# @package _global_
# The `wikitext` task of lm-evaluation-harness. For another model, set estimator.model.
defaults:
  - override /corpus: wikitext2_harness
jobs:
  - [estimator=transformer, estimator.model=openai-community/gpt2, estimator.protocol=lm_eval]
published: true
value: word_perplexity
