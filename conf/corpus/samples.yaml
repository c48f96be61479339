# Text drawn from a causal model.
_target_: entrolab.estimators.neural.samples.samples
model: openai-community/gpt2
tokenizer: null
n_documents: 64
max_tokens: 256  # In each document.
temperature: 1.0
top_p: 1.0
seed: 0
