# @package _global_
# What GGUF files of SmolLM2-135M have lost. docs/divergence.md says how to make them.
defaults:
  - override /corpus: pydocs
common: [estimator=transformer, estimator.split=test, estimator.reference=HuggingFaceTB/SmolLM2-135M]
jobs:
  - [estimator.model=gguf/SmolLM2-135M-Q8_0.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q6_K.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q5_K_M.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q4_K_M.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q4_0.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q3_K_M.gguf]
  - [estimator.model=gguf/SmolLM2-135M-Q2_K.gguf]
plots: [{name: lines, x: file_mb, value: kl_bits_per_token}]
